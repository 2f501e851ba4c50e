/* Runs a table from `afsmc build`. Link with libafsmc_c.a; docs/c.md has the commands.
 *
 * Texts are UTF-8, and times are microseconds since the run began. A table may be shared between threads, and a
 * machine is for one thread at a time. A NULL pointer is AFSMC_MISUSE, unless it is said to be allowed. */
#ifndef AFSMC_H
#define AFSMC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct afsmc_table afsmc_table;
typedef struct afsmc_machine afsmc_machine;

/* How a call ended. For all but AFSMC_OK, afsmc_reason says why. */
typedef int32_t afsmc_status;
enum {
    AFSMC_OK = 0,
    /* The event waits until no active state defers it. */
    AFSMC_DEFERRED = 1,
    /* Nothing took the input, or there is no output or no deadline. */
    AFSMC_REFUSED = 2,
    /* The input, or the table, is not one that can be taken. Nothing has changed. */
    AFSMC_INVALID = -1,
    /* The input's step, or one that followed from it, was undone. The run goes on unless afsmc_is_over. */
    AFSMC_FAULT = -2,
    /* A pointer is NULL, a text is not UTF-8, or a name is unknown. The machine has heard nothing of it. */
    AFSMC_MISUSE = -3,
    /* The library has a bug. The machine can only be freed. */
    AFSMC_BROKEN = -4
};

/* Why this thread's last call was not AFSMC_OK. It lasts until the next such call. */
const char *afsmc_reason(void);

typedef int32_t afsmc_kind;
enum {
    AFSMC_BOOL = 0,     /* `integer` is 0 or 1 */
    AFSMC_INT = 1,      /* `integer`; it also serves for a float */
    AFSMC_FLOAT = 2,    /* `real` */
    AFSMC_DURATION = 3, /* `integer`, in microseconds */
    AFSMC_TEXT = 4,     /* `text` and `length`; also the name of an enum's value */
    AFSMC_JSON = 5      /* `text` and `length`; a list or a record comes as this, and anything can be given so */
};

typedef struct afsmc_value {
    afsmc_kind kind;
    int64_t integer;
    double real;
    /* In a value from the library, a zero byte follows its `length` bytes. */
    const char *text;
    size_t length;
} afsmc_value;

afsmc_value afsmc_bool(bool truth);
afsmc_value afsmc_int(int64_t number);
afsmc_value afsmc_float(double number);
afsmc_value afsmc_duration(int64_t micros);
/* These two point at the text, and copy nothing. */
afsmc_value afsmc_text(const char *text);
afsmc_value afsmc_json(const char *json);

/* Reads and validates the bytes of a built table, which are not needed afterwards. */
afsmc_status afsmc_table_load(const void *bytes, size_t length, afsmc_table **table);
/* Its machines go on without it. */
void afsmc_table_free(afsmc_table *table);

/* Starts a run. It sets `*machine` after AFSMC_FAULT too. */
afsmc_status afsmc_start(const afsmc_table *table, afsmc_machine **machine);
void afsmc_free(afsmc_machine *machine);

/* Sends an event, with its fields in their order. Those at the end may be left to their defaults, and with none,
 * `fields` may be NULL. */
afsmc_status afsmc_send(afsmc_machine *machine, const char *event, const afsmc_value *fields, size_t count);
/* Takes a line of JSON, as `afsmc run` reads them. */
afsmc_status afsmc_feed(afsmc_machine *machine, const char *line);
/* Sends `error`, for an op that has failed. */
afsmc_status afsmc_send_error(afsmc_machine *machine, const char *reason);

/* Moves the clock forwards to this time, and fires each timer on the way. The clock never moves back. */
afsmc_status afsmc_advance(afsmc_machine *machine, int64_t now);
/* The time at which the next timer fires, or AFSMC_REFUSED if none runs. */
afsmc_status afsmc_next_deadline(afsmc_machine *machine, int64_t *deadline);

typedef int32_t afsmc_output_kind;
enum {
    /* Something to do. */
    AFSMC_OP = 0,
    /* A probe to answer. */
    AFSMC_QUESTION = 1,
    /* An op to carry out and reply to. Every try of a call has the same id. */
    AFSMC_CALL = 2,
    /* The call of this id needs no reply any more. It has no name and no fields. */
    AFSMC_CANCEL = 3
};

/* An op's step and its position in that. For a question, `step` is a number of its own. */
typedef struct afsmc_id {
    uint64_t step;
    uint32_t position;
} afsmc_id;

typedef struct afsmc_output {
    afsmc_output_kind kind;
    afsmc_id id;
    /* A call's try, from 1. */
    uint32_t attempt;
    /* The op's or the probe's. */
    const char *name;
    size_t count;
    const char *const *field_names;
    const afsmc_value *fields;
} afsmc_output;

/* Takes the oldest output, or gives AFSMC_REFUSED if there is none. Outputs wait until they are taken. What this one
 * points at lasts until the next call of afsmc_next or afsmc_free. */
afsmc_status afsmc_next(afsmc_machine *machine, afsmc_output *output);

/* These answer a question. An answer is refused if the state that asked has been left. */
afsmc_status afsmc_choose(afsmc_machine *machine, afsmc_id id, const char *choice, double confidence);
afsmc_status afsmc_answer_text(afsmc_machine *machine, afsmc_id id, const char *text);
/* `value` is NULL if the text holds none. */
afsmc_status afsmc_answer_value(afsmc_machine *machine, afsmc_id id, const afsmc_value *value, double confidence);
afsmc_status afsmc_answer_error(afsmc_machine *machine, afsmc_id id, const char *reason);

/* Replies to a call. `value` is NULL for an op without a type, and one that is not of the type is a failed try. A reply
 * is refused if the call is not open. */
afsmc_status afsmc_reply(afsmc_machine *machine, afsmc_id id, const afsmc_value *value);
/* Says that this try has failed. That is refused once the try is over. */
afsmc_status afsmc_reply_error(afsmc_machine *machine, afsmc_id id, uint32_t attempt, const char *reason);

/* Reads a `var`, a `let` or a `param`. Its text lasts until the next call of afsmc_get or afsmc_free. */
afsmc_status afsmc_get(afsmc_machine *machine, const char *name, afsmc_value *value);
afsmc_status afsmc_is_in(afsmc_machine *machine, const char *state, bool *is_active);
/* The name of the active leaf at this position, or NULL after the last. It lasts as long as the machine. */
const char *afsmc_state(afsmc_machine *machine, size_t position);
/* Whether the run has reached a `final` state at the top level, or has been ended by a fault. */
bool afsmc_is_over(afsmc_machine *machine);

#ifdef __cplusplus
}
#endif

#endif
