// The product for few rows, which is bound by memory: many small workgroups, each with one or four ROWS and a few
// COLUMNS. SHARES threads split each column's inputs. Grid: rows, columns.

fn load_step(column: u32, nth: u32) -> Weights {
    let word = 4 * nth;
    return Weights(
        weights_at(column, word),
        weights_at(column, word + 1),
        weights_at(column, word + 2),
        weights_at(column, word + 3),
    );
}

fn share_at(first: u32, share: u32) -> vec4i {
    return select(vec4i(), exchanged[first + min(share, SHARES - 1) * COLUMNS], share < SHARES);
}

fn four_shares(first: u32, share: u32) -> vec4i {
    return share_at(first, share) + share_at(first, share + 1) + share_at(first, share + 2) + share_at(first, share + 3);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = group.x * ROWS;
    let column = group.y * COLUMNS + thread % COLUMNS;
    let share = thread / COLUMNS;
    // These are on their way from memory while the inputs are rounded.
    var ahead = load_step(column, min(share, STEPS - 1));
    let factors = columns[column];
    prepare_inputs(first, thread);

    var sums = Sums();
    for (var nth = share; nth < STEPS; nth += SHARES) {
        let weights = ahead;
        if nth + SHARES < STEPS {
            ahead = load_step(column, nth + SHARES);
        }
        sums.a = add_step(sums.a, weights, inputs_at(first, nth));
        if ROWS > 1 {
            sums.b = add_step(sums.b, weights, inputs_at(first + 1, nth));
            sums.c = add_step(sums.c, weights, inputs_at(first + 2, nth));
            sums.d = add_step(sums.d, weights, inputs_at(first + 3, nth));
        }
    }
    exchanged[thread] = sums.a;
    if ROWS > 1 {
        exchanged[PLANE + thread] = sums.b;
        exchanged[2 * PLANE + thread] = sums.c;
        exchanged[3 * PLANE + thread] = sums.d;
    }
    workgroupBarrier();

    // The threads of the first shares each finish a row.
    if share < ROWS {
        let own = share * PLANE + thread % COLUMNS;
        var sum = vec4i();
        for (var other = 0u; other < SHARES; other += 8) {
            sum += four_shares(own, other) + four_shares(own, other + 4);
        }
        finish(sum, factors, first + share, column);
    }
}
