// Each kernel is launched in one way. `// blocks:` lists what must be read: `?` is a block that is not a constant.
#include "launch.h"

#define KERNEL(name) __global__ void name(int* data, int n) { data[n] = n; }
int unknown();
void opaque(int*);
void observe(const dim3&);
void keep(void (*)(int*, int));
struct Guard { ~Guard(); };
struct Config { const void* pad; unsigned threads; size_t bytes; };
struct LaunchConfig { dim3 grid, block; size_t bytes; hipStream_t stream; };
struct NodeParams { dim3 block; void** extra; void* kernel; dim3 grid; void** arguments; unsigned bytes; };
extern "C" int hipLaunchCooperativeKernel(const void*, dim3, dim3, void**, unsigned, hipStream_t);
extern "C" int hipLaunchKernelExC(const LaunchConfig*, const void*, void**);
extern "C" int hipGraphAddKernelNode(void**, void*, void**, size_t, const NodeParams*);
extern "C" int hipFuncSetAttribute(const void*, int, int);
template <class T> const T& smaller(const T& a, const T& b) { return b < a ? b : a; }

KERNEL(literal) // blocks: 16x4x2
void run_literal(int* data) { literal<<<1, dim3(16, 4, 2)>>>(data, 0); }

KERNEL(by_members) // blocks: 32x6
void run_by_members(int* data) {
    dim3 block;
    block.x = 32;
    block.y = 192 / block.x;
    observe(block);
    hipLaunchKernelGGL(by_members, 1, block, 0, nullptr, data, 0);
}

KERNEL(by_runtime_call) // blocks: 96
KERNEL(cooperative) // blocks: 8x8
KERNEL(configured) // blocks: 160
KERNEL(graph_node) // blocks: 48x2
void run_calls(int* data, int n) {
    void* arguments[] = {&data, &n};
    hipFuncSetAttribute((const void*)by_runtime_call, 8, 0);
    hipLaunchKernel((const void*)by_runtime_call, 1, 96, arguments, 0, nullptr);
    hipLaunchCooperativeKernel((const void*)cooperative, 1, dim3(8, 8), arguments, 0, nullptr);
    LaunchConfig config = {1, 160, 0, nullptr};
    hipLaunchKernelExC(&config, (const void*)configured, arguments);
    NodeParams node = {};
    node.block = dim3(48, 2), node.kernel = (void*)graph_node, node.arguments = arguments;
    hipGraphAddKernelNode(nullptr, nullptr, nullptr, 0, &node);
}

KERNEL(first_helped) // blocks: 64
KERNEL(second_helped) // blocks: 128 512
template <class Kernel, class... Arguments>
static __attribute__((noinline)) void launch(Kernel kernel, Config config, Arguments... arguments) {
    Guard guard;
    kernel<<<1, config.threads, config.bytes>>>(arguments...);
}
void run_helped(int* data) {
    Guard guard;
    launch(first_helped, {nullptr, 64, 0}, data, 1);
    launch(second_helped, {nullptr, 128, 0}, data, 2);
    launch(second_helped, {nullptr, 512, 0}, data, 3);
}

KERNEL(in_lambda) // blocks: 320
template <class Work> static void timed(Work work) { for (int i = 0; i < 100; ++i) work(); }
void run_lambda(int* data) {
    const unsigned threads = 5 * 64;
    dim3 block(threads);
    timed([&] { in_lambda<<<1, block>>>(data, 0); });
}

KERNEL(narrow) // blocks: 64
KERNEL(wide) // blocks: 256
void run_pointer(int* data, int n) {
    auto kernel = n < 100 ? narrow : wide;
    kernel<<<1, n < 100 ? 64 : 256>>>(data, n);
}

KERNEL(first_entry) // blocks: 32
KERNEL(second_entry) // blocks: 128
void run_table(int* data, int which) {
    static const struct { void (*kernel)(int*, int); int threads; } table[] = {{first_entry, 32}, {second_entry, 128}};
    table[which].kernel<<<1, table[which].threads>>>(data, 0);
}

KERNEL(switched) // blocks: 64 128 512
void run_switch(int* data, int threads) {
    switch (threads) {
    case 64: case 128: case 512: switched<<<1, threads>>>(data, 0);
    }
}

KERNEL(doubled) // blocks: 128 256 512
void run_doubling(int* data, int n) {
    int threads = 128;
    while (threads < n && threads < 512) threads *= 2;
    doubled<<<1, threads>>>(data, n);
}

KERNEL(tuned) // blocks: 64 128 256
void run_tuning(int* data) {
    for (int power = 6; power <= 8; ++power) tuned<<<1, 1 << power>>>(data, 0);
}

KERNEL(clamped) // blocks: 256 ?
void run_clamped(int* data, int n) { clamped<<<1, smaller(n, 256)>>>(data, n); }

KERNEL(from_setting) // blocks: 192
KERNEL(from_changed_setting) // blocks: ?
static int setting = 192, changed_setting = 192;
void change(int threads) { changed_setting = threads; }
void run_settings(int* data) {
    from_setting<<<1, setting>>>(data, 0);
    from_changed_setting<<<1, changed_setting>>>(data, 0);
}

KERNEL(overwritten) // blocks: ?
void run_overwritten(int* data) {
    int threads = 64;
    opaque(&threads);
    overwritten<<<1, threads>>>(data, 0);
}

KERNEL(also_unknown) // blocks: 64 ?
void run_also_unknown(int* data) {
    also_unknown<<<1, 64>>>(data, 0);
    also_unknown<<<1, unknown()>>>(data, 0);
}

KERNEL(given_away) // blocks: 64 ?
void run_given_away(int* data) {
    given_away<<<1, 64>>>(data, 0);
    keep(given_away);
}

KERNEL(stored_away) // blocks: 64 ?
void (*chosen)(int*, int);
void run_stored_away(int* data) {
    stored_away<<<1, 64>>>(data, 0);
    chosen = stored_away;
}

KERNEL(in_handler) // blocks: 64 ?
void run_handler(int* data) {
    try {
        in_handler<<<1, 64>>>(data, unknown());
    } catch (...) {
        in_handler<<<1, 128>>>(data, 0);
    }
}

KERNEL(in_method) // blocks: 224
struct Task { virtual void run(int* data); };
void Task::run(int* data) { in_method<<<1, 224>>>(data, 0); }

KERNEL(exported_helper) // blocks: 64 ?
void launch_exported(int* data, int threads) { exported_helper<<<1, threads>>>(data, 0); }
void run_exported(int* data) { launch_exported(data, 64); }

KERNEL(recursive) // blocks: 128
void run_recursive(int* data, int n) {
    recursive<<<1, 128>>>(data, n);
    if (n > 128) run_recursive(data, n / 128);
}

namespace version2 { __global__ void elsewhere(int* data, int n); } // blocks: 384
void run_elsewhere(int* data) { version2::elsewhere<<<1, 384>>>(data, 0); }

KERNEL(after_error_exit) // blocks: 320
void run_after_error_exit(int* data) {
    int threads = 320;
    {
        int status = unknown();
        if (status != 0) {
            threads = 64;
            return;
        }
    }
    after_error_exit<<<1, threads>>>(data, 0);
}

KERNEL(after_break) // blocks: 64 192
void run_after_break(int* data) {
    int threads = 192;
    do {
        int status = unknown();
        if (status < 0) return;
        if (status == 1) {
            threads = 64;
            break;
        }
    } while (false);
    after_break<<<1, threads>>>(data, 0);
}

KERNEL(switch_on_escaped) // blocks: 448
void run_switch_on_escaped(int* data) {
    int mode, *alias = &mode;
    if (unknown()) {
        mode = 1;
        *alias = 2;
    } else {
        mode = 1;
    }
    switch (mode) {
        case 2: switch_on_escaped<<<1, 448>>>(data, 0);
    }
}
