/* The same as coupled.afsm. */
#define RULE ((x * 3 + y * 6 + z * 9) % 3 == 0)
byte x, y, z;
active proctype coupled() {
  do
  :: d_step { x = (x + 1 + (y + z) / 150) % 100; assert(RULE) }
  :: d_step { y = (y + 1 + (x + z) / 150) % 100; assert(RULE) }
  :: d_step { z = (z + 1 + (x + y) / 150) % 100; assert(RULE) }
  od
}
