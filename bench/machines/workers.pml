/* The same as workers.afsm. A worker is idle, waiting, working or resting: 0 to 3. */
#define RULE (w0 != 2 || locked && w10 != 2)
#define MOVE(w) d_step { w != 1 || !locked; locked = (w == 1 || locked && w != 2); w = (w + 1) % 4; assert(RULE) }
bit locked;
byte w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10;
active proctype workers() {
  do
  :: MOVE(w0)
  :: MOVE(w1)
  :: MOVE(w2)
  :: MOVE(w3)
  :: MOVE(w4)
  :: MOVE(w5)
  :: MOVE(w6)
  :: MOVE(w7)
  :: MOVE(w8)
  :: MOVE(w9)
  :: MOVE(w10)
  od
}
