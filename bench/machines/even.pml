/* The same as even.afsm. */
#define RULE (x + y + z != 301)
byte x, y, z;
active proctype even() {
  do
  :: d_step { x = (x + 2 + (y + z) / 300 * 2) % 200; assert(RULE) }
  :: d_step { y = (y + 2 + (x + z) / 300 * 2) % 200; assert(RULE) }
  :: d_step { z = (z + 2 + (x + y) / 300 * 2) % 200; assert(RULE) }
  od
}
