"""What the findings on `__restrict__` say, and where they point."""

from scanning import alarms, only, scan_case, scan_source


def told(finding):
    return {(each.location.line, each.message) for each in finding.related}


def test_noalias_lds_tells_the_whole_story(tmp_path):
    source = """
    template <class T> __device__ T publish(int unused, T* __restrict__ slot, T value) {
        const T before = *slot;
        __syncthreads();
        if (threadIdx.x == 0) *slot = value;
        __syncthreads();
        return before + *slot;
    }
    template <class T> __global__ void kernel(T* data) {
        __shared__ T word;
        word = 0;
        __syncthreads();
        data[threadIdx.x] = publish(0, &word, data[0]);
    }
    template __global__ void kernel(int*);
    template __global__ void kernel(double*);"""
    finding = only(scan_source(tmp_path, source, debug="-g").findings)
    assert (finding.rule, finding.severity, finding.function, finding.location.line) == (
        "noalias-lds",
        "error",
        "publish",
        1,
    )
    assert "parameter `slot` of `publish` points into LDS (`word`)" in finding.message
    assert len(finding.kernels) == 2
    assert {
        (12, "`kernel` passes `word` here"),
        (5, "this barrier lies between"),
        (6, "this load may be forwarded from line 2, before the barrier"),
    } <= told(finding)


def test_a_store_that_looks_dead_is_named(tmp_path):
    finding = only(alarms(scan_case(tmp_path, "restrict_tree_sum")))
    assert any("this store may be dropped" in each.message for each in finding.related)


def test_a_struct_passed_in_pieces_does_not_shift_the_parameter(tmp_path):
    source = """
    struct Pair { float re, im, weight; };
    __device__ float swap(Pair p, float* __restrict__ cell) { cell[threadIdx.x] = p.re; __syncthreads(); return *cell; }
    __global__ void BLOCK(128) kernel(float* out, Pair p) {
        __shared__ float cell[128];
        out[threadIdx.x] = swap(p, cell);
    }"""
    details = only(alarms(scan_source(tmp_path, source))).details
    assert (details["parameter_index"], details["parameter_count"]) == (1, 2)


def test_private_use_is_a_note_and_unknown_use_an_error(tmp_path):
    source = """
    __device__ int keep(int* __restrict__ cell, int at) { cell[INDEX] = at; __syncthreads(); return cell[INDEX]; }
    __global__ void BLOCK(128) kernel(int* data) {
        __shared__ int cell[512];
        data[threadIdx.x] = keep(cell, data[threadIdx.x]);
    }"""
    for index, rule in (("threadIdx.x*4+(at&3)", "restrict-on-lds"), ("at", "noalias-lds")):
        report = scan_source(tmp_path, source, select="noalias-lds,restrict-on-lds", extra=[f"-DINDEX={index}"])
        assert only(report.findings).rule == rule


def test_optimized_ir_is_read_through_its_alias_scopes(tmp_path):
    report = scan_case(tmp_path, "restrict_select_buffer", stage="optimized")
    finding = only(alarms(report))
    assert (report.inputs[0].optimized, finding.rule, finding.function, finding.location.line) == (
        True,
        "noalias-lds",
        "mirror",
        6,
    )


def test_scopes_of_one_inlined_call_are_compared(tmp_path):
    report = scan_case(tmp_path, "overlap_interior", stage="optimized")
    assert only(alarms(report)).rule == "noalias-overlap"
