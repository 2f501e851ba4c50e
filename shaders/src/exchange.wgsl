// Four vectors for each thread to hand to others. A plane's spare place spreads the planes over the memory's banks.

const PLANE = THREADS + 1;

var<workgroup> exchanged: array<vec4i, 4 * PLANE>;
