# A HIP library with irscan as its gate. reduce.hip has the defect, so the first build fails:
#
#   cmake -S examples/cmake -B build -DCMAKE_CXX_COMPILER=hipcc
#   cmake --build build
#   irscan check -p build --fix
#   cmake --build build

cmake_minimum_required(VERSION 3.21)
project(reduce LANGUAGES CXX)

set(GPU_TARGETS gfx90a CACHE STRING "The architectures to compile for")
set(IRSCAN_FLAGS "" CACHE STRING "Flags for irscan cc, as a list, such as --collect=/path/to/reports")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The gate. A project that enables CMake's HIP language sets CMAKE_HIP_COMPILER_LAUNCHER instead.
find_program(IRSCAN irscan REQUIRED)
set(CMAKE_CXX_COMPILER_LAUNCHER "${IRSCAN}" cc ${IRSCAN_FLAGS})
# With -fgpu-rdc, only the link shows which kernels call which functions.
set(CMAKE_CXX_LINKER_LAUNCHER "${IRSCAN}" cc ${IRSCAN_FLAGS})

add_library(reduce STATIC reduce.hip blocks.cpp)
set_source_files_properties(reduce.hip PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xhip)
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE arch_flags)
set_property(SOURCE reduce.hip APPEND PROPERTY COMPILE_OPTIONS ${arch_flags})
set_source_files_properties(blocks.cpp PROPERTIES COMPILE_OPTIONS -xc++)
