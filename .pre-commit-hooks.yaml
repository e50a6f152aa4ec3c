- id: irscan
  name: irscan
  description: Check the GPU kernels that the commit reaches for broken synchronization
  entry: irscan check --changed-since HEAD --no-progress
  args: [-p, build]
  language: python
  pass_filenames: false
  files: (?i)\.(hip|cu|cuh|cl|clcpp|c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|ipp|tpp|s)$
- id: irscan-all
  name: irscan (whole build)
  description: Check all GPU kernels of the build for broken synchronization
  entry: irscan check --no-progress
  args: [-p, build]
  language: python
  pass_filenames: false
  always_run: true
