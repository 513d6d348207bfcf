// Notices when threads wait for cores that other processes hold. Threads that work in step are then
// slower than fewer would be, so teams shrink for a while.
#pragma once

namespace hybridcc::contention {

// How many of `wanted` threads should work now.
int allowed(int wanted);

// Each of `working` threads calls this often. It is cheap.
void watch(int working);

}  // namespace hybridcc::contention
