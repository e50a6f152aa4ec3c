"""The output formats that need nothing but a `Report`. Each is a module with `write(report, stream)`."""
