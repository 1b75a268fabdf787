# Adds the CUDA kernels to the module.

# CMAKE_CUDA_ARCHITECTURES and CUDAARCHS choose others; enable_language would hide that they were unset.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(choose_architectures ON)
endif()

check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
endif()
if(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA" OR CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  string(TOUPPER "${FASTFSL_CUDA}" wish)
  if(NOT wish STREQUAL "AUTO")
    message(FATAL_ERROR "FASTFSL_CUDA=${FASTFSL_CUDA} needs a working nvcc 12 or later. Put it on "
                        "the PATH, or name it in CUDACXX.")
  endif()
  message(STATUS "No working nvcc 12 or later: building the CPU kernels alone.")
  return()
endif()

if(choose_architectures)
  # Code for x0 runs on every x.y. Newer GPUs compile 90's PTX.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
endif()

add_library(cuda_kernels OBJECT csrc/cuda/launch.cu)
target_include_directories(cuda_kernels PRIVATE csrc/cuda)
target_compile_definitions(cuda_kernels PRIVATE FASTFSL_TARGET=cuda)
target_compile_options(cuda_kernels PRIVATE --threads=0 -Xcompiler=-Wall,-Wextra)
set_target_properties(cuda_kernels PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
if(FASTFSL_WERROR)
  target_compile_options(cuda_kernels PRIVATE -Xptxas=--warn-on-spills,--warning-as-error)
endif()

target_link_libraries(_fastfsl PRIVATE cuda_kernels)
target_compile_definitions(_fastfsl PRIVATE FASTFSL_HAS_cuda)
# A static runtime lets the module import with no driver, beside whichever runtime torch has.
set_target_properties(_fastfsl PROPERTIES CUDA_RUNTIME_LIBRARY Static)
target_link_options(_fastfsl PRIVATE LINKER:--exclude-libs,ALL)
