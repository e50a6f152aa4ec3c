"""What one unit or file holds for another: the launches of its kernels, and with -fgpu-rdc its callees."""

import json

import pytest
from artifacts import EMBED, LAUNCH_API, hip_command, run, script
from commands import LAUNCHING, ONE_ARCH, errors, write_build, write_files
from toolbox import require

# Right for up to 64 threads; more run past the array.
KERNEL = """
__global__ void fill(float* out) {
    __shared__ float slots[64];
    slots[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = slots[0];
}
"""
DECLARED = "__global__ void fill(float* out);\n"
BOUNDS = ("--select", "lds-bounds")
FRONT_END = ("-emit-llvm", "-c", "-gline-tables-only", "-Xclang", "-disable-llvm-passes")


def launch(threads, name="go"):
    return f"void {name}(float* out) {{ fill<<<dim3{{1, 1, 1}}, dim3{{{threads}, 1, 1}}>>>(out); }}\n"


def shapes(report):
    kernels = (kernel for result in report["inputs"] for kernel in result["kernel_results"])
    return [(kernel["shape_source"], sorted(kernel["shapes"])) for kernel in kernels]


def compile_unit(*flags, source="k.hip", **options):
    run(*hip_command(source, *flags, **ONE_ARCH | options))


def give_files_side_by_side():
    compile_unit(*FRONT_END, "--cuda-device-only", "-o", "k.bc")
    compile_unit(*FRONT_END, "--cuda-host-only", "-o", "k.host.bc")
    return ["k.host.bc", "k.bc"]


def give_files_of_other_names():
    compile_unit(*FRONT_END, "--cuda-device-only", "-o", "gpu.bc")
    compile_unit(*FRONT_END, "--cuda-host-only", "-o", "cpu.bc")
    return ["."]


def give_bundle():
    compile_unit(*FRONT_END, "-o", "k.bundle")
    return ["k.bundle"]


def give_object():
    compile_unit("-c", *EMBED, "-o", "k.o")
    return ["k.o"]


def give_relocatable_object_in_archive():
    compile_unit("-c", *EMBED, "-fgpu-rdc", "-o", "k.o")
    run("ar", "rc", "k.a", "k.o")
    return ["k.a"]


def give_temporaries():
    compile_unit("-c", "-save-temps")
    return ["."]


@pytest.mark.parametrize(
    "give",
    [
        lambda: ["-p", "."],
        give_files_side_by_side,
        give_files_of_other_names,
        give_bundle,
        give_object,
        give_relocatable_object_in_archive,
        give_temporaries,
    ],
)
def test_the_launch_is_found_wherever_the_host_module_is(report_of, tmp_path, give):
    write_build(tmp_path, {"k.hip": LAUNCHING + KERNEL + launch(96)})
    code, report = report_of(*give(), *BOUNDS)
    assert (code, shapes(report), report["notices"]) == (1, [("launch", ["96"])], [])


def test_the_launcher_finds_the_launch_and_its_line(irscan, tmp_path):
    source = LAUNCHING + KERNEL + launch(96)
    write_files(tmp_path, {"k.hip": source})
    code, _, err = irscan("cc", *BOUNDS, *hip_command("k.hip", "-c", **ONE_ARCH))
    assert code == 1
    assert f"k.hip:{source.count(chr(10))}:" in err


def test_a_launch_in_another_unit_counts_whole_sharded_chosen_and_inspected(irscan, report_of, tmp_path):
    files = {"a.hip": LAUNCHING + KERNEL + launch(64), "b.hip": LAUNCHING + DECLARED + launch(96, "again")}
    write_build(tmp_path, files)
    for scope in ([], ["--shard", "1/2"], ["a.hip"]):
        code, report = report_of("-p", ".", *BOUNDS, *scope)
        assert (code, shapes(report)) == (1, [("launch", ["64", "96"])])
    code, out, _ = irscan("inspect", "-p", ".", "a.hip", *BOUNDS, "--format", "json")
    assert (code, errors(json.loads(out)["report"])) == (0, [("lds-bounds", "a.hip")])
    write_files(tmp_path, {"b.hip": LAUNCHING + DECLARED + launch(32, "again")})
    assert report_of("-p", ".", *BOUNDS)[0] == 0


def test_a_kernel_of_the_same_name_in_another_program_keeps_its_own_launches(report_of, tmp_path):
    large = LAUNCHING + KERNEL.replace("64", "128")
    files = {
        "one/k.hip": LAUNCHING + KERNEL,
        "one/main.hip": LAUNCHING + DECLARED + launch(64),
        "two/k.hip": large,
        "two/main.hip": LAUNCHING + DECLARED + launch(128),
        "whole.hip": large + launch(96),
    }
    write_build(tmp_path, files)
    code, report = report_of("-p", ".", *BOUNDS)
    assert (code, [sizes for _, sizes in shapes(report)]) == (0, [["64"], ["128"], ["96"]])


def test_the_host_front_end_runs_only_when_a_verdict_depends_on_it(report_of, tmp_path):
    broken_on_host = "#ifndef __HIP_DEVICE_COMPILE__\nint wrong = nothing;\n#endif\n"
    write_build(tmp_path, {"k.hip": LAUNCHING + "__global__ void fill(float* out) { *out = 1; }\n" + broken_on_host})
    assert report_of("-p", ".")[0] == 0
    write_files(tmp_path, {"k.hip": LAUNCHING + KERNEL + broken_on_host})
    assert report_of("-p", ".", "--select", "noalias-lds")[0] == 0
    code, report = report_of("-p", ".")
    assert (code, report["inputs"][0]["status"]) == (2, "incomplete")
    assert "undeclared identifier 'nothing'" in report["inputs"][0]["error"]


def test_a_source_without_the_runtimes_header_has_no_launches(report_of, tmp_path):
    write_build(tmp_path, {"k.hip": '#include "gpu.h"\n' + KERNEL})
    code, report = report_of("-p", ".")
    assert (code, shapes(report)[0][0]) == (0, "guess")


def relocatable_units(restrict="__restrict__"):
    """The kernel reaches the faulty function through a third unit."""
    return {
        "kernel.hip": f"""{LAUNCH_API}
__device__ float relay(float* slots, float value);
extern "C" __global__ void BLOCK(64) exchange(float* data) {{
    __shared__ float slots[64];
    data[threadIdx.x] = relay(slots, data[threadIdx.x]);
}}""",
        "mirror.hip": f"""{LAUNCH_API}
__device__ float mirror(float* {restrict} slots, float value) {{
    slots[threadIdx.x] = value;
    __syncthreads();
    return slots[63 - threadIdx.x];
}}
extern "C" __global__ void other(float* data) {{ *data = 0; }}""",
        "relay.hip": f"""{LAUNCH_API}
__device__ float mirror(float* slots, float value);
__device__ float relay(float* slots, float value) {{ return mirror(slots, value); }}""",
    }


FOUND = [("noalias-lds", "mirror.hip")]


@pytest.mark.parametrize("clang", ["clang-19", "clang-23"])
def test_a_builds_relocatable_units_are_linked(report_of, tmp_path, clang):
    write_build(tmp_path, relocatable_units(), "-fgpu-rdc", clang=clang)
    code, report = report_of("-p", ".")
    assert (code, errors(report), [result["kernels"] for result in report["inputs"]]) == (1, FOUND, [1, 1, 0])
    assert report_of("-p", ".") == (code, report)
    write_files(tmp_path, relocatable_units(restrict=""))
    assert report_of("-p", ".")[0] == 0


def test_a_kernel_whose_lds_is_all_in_another_unit_keeps_its_launch(report_of, tmp_path):
    callee = KERNEL.replace("__global__ void fill", "__device__ void work")
    caller = "__device__ void work(float*);\n__global__ void fill(float* out) { work(out); }\n"
    write_build(tmp_path, {"a.hip": LAUNCHING + caller + launch(96), "b.hip": LAUNCHING + callee}, "-fgpu-rdc")
    code, report = report_of("-p", ".", *BOUNDS)
    assert (code, shapes(report), errors(report)) == (1, [("launch", ["96"])], [("lds-bounds", "b.hip")])


def test_a_neighbour_that_cannot_be_read_is_named(report_of, tmp_path):
    write_build(tmp_path, {"a.hip": LAUNCHING + KERNEL + launch(64), "b.hip": "#error not today"})
    (notice,) = report_of("-p", ".", "a.hip", *BOUNDS)[1]["notices"]
    assert "b.hip, which may launch" in notice


def test_shards_link_with_each_others_units(irscan, tmp_path):
    write_build(tmp_path, relocatable_units(), "-fgpu-rdc")
    shards = (("--shard", f"{index}/3", "-o", f"parts/{index}.json") for index in (1, 2, 3))
    assert [irscan("check", "-p", ".", "--format=json", *shard)[0] for shard in shards] == [1, 0, 0]
    assert irscan("merge", "parts")[0] == 1


def test_without_rdc_a_function_that_no_kernel_calls_is_dead_code(report_of, tmp_path):
    files = {"mirror.hip": relocatable_units()["mirror.hip"]}
    write_build(tmp_path, files)
    assert report_of("-p", ".")[0] == 0
    write_build(tmp_path, files, "-fgpu-rdc")
    assert report_of("-p", ".")[0] == 2


@pytest.mark.parametrize("driver", ["--no-offload-new-driver", "--offload-new-driver"])
def test_the_launcher_leaves_to_the_link_what_folders_archives_and_the_link_then_find(
    irscan, report_of, tmp_path, driver
):
    write_files(tmp_path, files := relocatable_units())
    (tmp_path / "out").mkdir()
    for name in files:
        command = hip_command(name, "-c", "-fgpu-rdc", driver, "-o", f"out/{name}.o", **ONE_ARCH)
        code, _, err = irscan("cc", *command)
        assert (code, "left to the link" in err) == (0, name != "relay.hip")
    assert report_of("out/kernel.hip.o")[0] == 2
    run("ar", "rc", "libparts.a", "out/mirror.hip.o", "out/relay.hip.o")
    for inputs in (["out"], ["out/kernel.hip.o", "libparts.a"]):
        code, report = report_of(*inputs)
        assert (code, errors(report)) == (1, FOUND)

    (tmp_path / "program").write_text("from an earlier link")
    link = [require("clang-22"), "--hip-link", "-fgpu-rdc", driver, "--offload-arch=gfx942", "-nogpulib", "-no-hip-rt"]
    code, _, err = irscan("cc", *link, "out/kernel.hip.o", "-L.", "-lparts", "-o", "program")
    assert (code, "mirror.hip:6" in err, (tmp_path / "program").exists()) == (1, True, False)


def test_a_collected_link_settles_what_its_units_left_open(irscan, tmp_path):
    write_files(tmp_path, files := relocatable_units(restrict=""))
    for name in files:
        assert irscan("cc", "--collect=reports", *hip_command(name, "-c", "-fgpu-rdc", **ONE_ARCH))[0] == 0
    assert irscan("merge", "reports")[0] == 2
    # There is no HIP runtime to link with, so this compiler only says what it would do.
    linker = script(tmp_path / "linker", f'case "$*" in *"-###"*) exec {require("clang-22")} "$@";; esac')
    link = [linker, "--hip-link", "-fgpu-rdc", "--offload-arch=gfx942", "-nogpulib", "kernel.o", "mirror.o", "relay.o"]
    assert irscan("cc", "--collect=reports", *link)[0] == 0
    assert irscan("merge", "reports")[0] == 0


def test_the_restrict_rules_alone_read_the_launch_of_a_suspect(report_of, tmp_path):
    helper = """
    __device__ float first(float* __restrict__ slots) { slots[threadIdx.x] = 1; __syncthreads(); return slots[0]; }
    __global__ void fill(float* out) { __shared__ float slots[128]; out[threadIdx.x] = first(slots); }
    """
    write_build(tmp_path, {"k.hip": LAUNCHING + helper + launch(96)})
    code, report = report_of("-p", ".", "--select", "noalias-lds")
    assert (code, shapes(report)) == (1, [("launch", ["96"])])
