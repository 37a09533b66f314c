// Just enough of CUDA to run layer.cu with the CPU's threads, a block at a time.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <bit>
#include <cmath>
#include <thread>
#include <vector>

#define __global__
#define __shared__
#define __launch_bounds__(threads)
#define __uint_as_float std::bit_cast<float>
#define __float_as_uint std::bit_cast<unsigned>
#define atomicAdd(place, number) std::atomic_ref(*(place)).fetch_add(number)
#define atomicExch(place, number) std::atomic_ref(*(place)).exchange(number)
#define __syncthreads() __syncthreads_or(false)

thread_local struct { unsigned x; } threadIdx, blockIdx;
alignas(8) float room[1 << 16];
std::atomic<bool> voted;
bool vote;
std::barrier meeting(THREADS, []() noexcept { vote = voted.exchange(false); });

bool __syncthreads_or(bool mine) {
  if (mine) voted = true;
  meeting.arrive_and_wait();
  return vote;
}

unsigned long long atomicCAS(unsigned long long* place, unsigned long long expected, unsigned long long wanted) {
  std::atomic_ref(*place).compare_exchange_strong(expected, wanted);
  return expected;
}

// The argument is 19 words. Shared memory begins as NaN, and writing past its end is an error.
struct Words { long long each[19]; };
extern "C" bool launch(void (*kernel)(Words), int blocks, int shared_bytes, Words* words) {
  std::fill(std::begin(room), std::end(room), NAN);
  {
    std::vector<std::jthread> threads;
    for (unsigned thread = 0; thread < THREADS; thread++)
      threads.emplace_back([=] {
        for (threadIdx.x = thread; blockIdx.x < blocks; blockIdx.x++) kernel(*words), __syncthreads();
      });
  }
  return std::all_of(room + shared_bytes / 4, std::end(room), [](float number) { return number != number; });
}
