# A program that calls ../gemm.tile, built from a lock with no daemon, network or GPU.
# In this folder, on the machine to tune for, and then wherever you build:
#
#     tunectl tune ../gemm.tile --device cpu --shape M=512,N=512,K=512
#     tunectl export gemm --format lock -o tuning.lock --artifacts artifacts
#
#     cmake -B build && cmake --build build && build/multiply
cmake_minimum_required(VERSION 3.18)
project(multiply C)

set(TUNERD_LOCK "${PROJECT_SOURCE_DIR}/tuning.lock" CACHE FILEPATH "The lock")
set(TUNERD_ARTIFACTS "${PROJECT_SOURCE_DIR}/artifacts" CACHE PATH "The code that the lock names")
set(TUNERD_DEVICE cpu CACHE STRING "The class of CPU to build for, if the lock has several")
find_program(TUNECTL tunectl REQUIRED)
find_package(OpenMP REQUIRED)

# The lock decides which object files there are, so a change to it configures the build again.
set(exported "${PROJECT_BINARY_DIR}/kernels")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${TUNERD_LOCK}")
file(REMOVE_RECURSE "${exported}")
execute_process(
  COMMAND "${TUNECTL}" export --lock "${TUNERD_LOCK}" --artifacts "${TUNERD_ARTIFACTS}"
          --device "${TUNERD_DEVICE}" --format c -o "${exported}"
  OUTPUT_QUIET
  RESULT_VARIABLE status)
file(GLOB parts "${exported}/*.c" "${exported}/*.o")
if(NOT status EQUAL 0)
  message(FATAL_ERROR "tunectl could not export ${TUNERD_LOCK}")
elseif(NOT parts)
  message(FATAL_ERROR "The lock has several classes of CPU; set TUNERD_DEVICE to one")
endif()

add_library(kernels STATIC ${parts})
target_include_directories(kernels PUBLIC "${exported}")
target_link_libraries(kernels PRIVATE OpenMP::OpenMP_C m)

add_executable(multiply multiply.c)
target_link_libraries(multiply PRIVATE kernels)
