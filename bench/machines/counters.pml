/* The same as counters.afsm. */
#define RULE ((x * 3 + y * 6 + z * 9) % 3 == 0)
byte x, y, z;
active proctype counters() {
  do
  :: d_step { x = (x + 1) % 100; assert(RULE) }
  :: d_step { y = (y + 1) % 100; assert(RULE) }
  :: d_step { z = (z + 1) % 100; assert(RULE) }
  od
}
