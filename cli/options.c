#include "cli/options.h"

#include <stdlib.h>
#include <string.h>

static weir_status parse_given(struct given_option *given, weir_error *error)
{
    const struct option_spec *spec = given->spec;
    if (spec->parse) {
        const char *problem = spec->parse(given->text, &given->value);
        return problem ? weir_fail(error, WEIR_ERROR_ARGUMENT, "%s", problem) : WEIR_OK;
    }
    if (!strchr(spec->argument, '|'))
        return WEIR_OK;
    int choice = find_choice(spec->argument, given->text);
    if (choice < 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "expected one of %s", spec->argument);
    given->value.number = (uint64_t)choice;
    return WEIR_OK;
}

bool is_input_option(enum option_id id)
{
    return id == OPTION_READ || id == OPTION_INTERFACE;
}

static bool add_input(struct options *options, const char *path)
{
    char **inputs = reallocarray(options->inputs, options->input_count + 1, sizeof *inputs);
    if (!inputs)
        return false;
    options->inputs = inputs;
    inputs[options->input_count] = strdup(path);
    return inputs[options->input_count++] != NULL;
}

weir_status options_set(struct options *options, const struct option_spec *spec, const char *text,
                        unsigned line, weir_error *error)
{
    char *copy = !is_input_option(spec->id) || add_input(options, text) ? strdup(text) : NULL;
    if (!copy)
        return weir_fail_errno(error, "cannot keep the value of --%s", spec->name);
    struct given_option *given = &options->given[spec->id];
    free(given->text);
    *given = (struct given_option){.spec = spec, .text = copy, .line = line};
    return parse_given(given, error) == WEIR_OK ? WEIR_OK : blame_option(options, spec->id, error);
}

static void forget(struct given_option *given)
{
    free(given->text);
    *given = (struct given_option){0};
}

void options_forget_inputs(struct options *options)
{
    forget(&options->given[OPTION_READ]);
    forget(&options->given[OPTION_INTERFACE]);
    while (options->input_count > 0)
        free(options->inputs[--options->input_count]);
}

void options_free(struct options *options)
{
    options_forget_inputs(options);
    free(options->inputs);
    for (size_t id = 0; id < OPTION_ID_COUNT; id++)
        forget(&options->given[id]);
}

const char *option_text(const struct options *options, enum option_id id)
{
    return options->given[id].text;
}

uint64_t option_number(const struct options *options, enum option_id id)
{
    return options->given[id].value.number;
}

bool option_is_set(const struct options *options, enum option_id id)
{
    const struct given_option *given = &options->given[id];
    return given->spec && (given->spec->argument || given->value.number);
}

bool option_is_flag(const struct options *options, enum option_id id)
{
    return options->given[id].spec && options->given[id].line == 0;
}

weir_status blame_option(const struct options *options, enum option_id id, weir_error *error)
{
    const struct given_option *given = &options->given[id];
    weir_error cause = *error;
    if (given->line == 0 && !given->spec->argument)
        return weir_fail(error, cause.status, "--%s: %s", given->spec->name, cause.message);
    /* The value is clipped so that a long one leaves room for the cause. */
    if (given->line == 0)
        return weir_fail(error, cause.status, "--%s %.200s: %s", given->spec->name, given->text,
                         cause.message);
    return weir_fail(error, cause.status, "%s:%u: %s = %.200s: %s",
                     option_text(options, OPTION_CONFIG), given->line, given->spec->name,
                     given->text, cause.message);
}

weir_status refuse_option(const struct options *options, enum option_id id, const char *reason,
                          weir_error *error)
{
    weir_fail(error, WEIR_ERROR_ARGUMENT, "%s", reason);
    return blame_option(options, id, error);
}
