/* Runs the robot's supervisor from C: `robot TABLE`, where `afsmc build examples/robot.afsm -o TABLE` makes the table. */
#include <afsmc.h>
#include <stdio.h>
#include <stdlib.h>

/* The motor's health, and for how many ticks it lasts. */
static const struct {
    const char *motor;
    int ticks;
} story[] = {{"OK", 20}, {"HEALING", 5}, {"OK", 40}, {"FAILED", 1}};

enum { TICK_MICROS = 50000 };

static void check(afsmc_status status) {
    if (status < 0) {
        fprintf(stderr, "robot: %s\n", afsmc_reason());
        exit(EXIT_FAILURE);
    }
}

/* Firmware would have the bytes in an array. */
static afsmc_table *load(const char *path) {
    static char bytes[1 << 20];
    FILE *file = fopen(path, "rb");
    if (file == NULL) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    size_t length = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    afsmc_table *table;
    check(afsmc_table_load(bytes, length, &table));
    return table;
}

static void tick(afsmc_machine *robot, int64_t now, const char *motor) {
    const afsmc_value health[] = {afsmc_text(motor), afsmc_text("OK"), afsmc_text("OK"), afsmc_text("OK")};
    check(afsmc_advance(robot, now));
    check(afsmc_send(robot, "tick", health, 4));

    afsmc_output output;
    while (afsmc_next(robot, &output) == AFSMC_OK) {
        if (output.kind == AFSMC_QUESTION) {
            /* Only a table built with `--set llm=true` asks. With no model, it takes its `else`. */
            check(afsmc_answer_error(robot, output.id, "there is no model"));
        } else {
            printf("do %s\n", output.name);
        }
    }
}

int main(int count, char **arguments) {
    if (count != 2) {
        fputs("usage: robot TABLE\n", stderr);
        return EXIT_FAILURE;
    }
    afsmc_table *table = load(arguments[1]);
    afsmc_machine *robot;
    check(afsmc_start(table, &robot));

    int ticks = 0;
    for (size_t part = 0; part < sizeof story / sizeof *story; part++) {
        for (int round = 0; round < story[part].ticks; round++) {
            tick(robot, (int64_t)++ticks * TICK_MICROS, story[part].motor);
        }
        afsmc_value scale;
        check(afsmc_get(robot, "scale", &scale));
        printf("tick %d, motor %s: %s at scale %g\n", ticks, story[part].motor, afsmc_state(robot, 0), scale.real);
    }

    afsmc_free(robot);
    afsmc_table_free(table);
    return EXIT_SUCCESS;
}
