#include "cli/help.h"

#include <weir/weir.h>

#include "cli/option_table.h"

enum { HELP_COLUMN = 32 };

void print_overview(FILE *out)
{
    fputs("Usage: weir COMMAND [OPTION]...\n"
          "Process packets in batches, on CPU cores and CUDA streams.\n\n",
          out);
    for (const struct command *command = command_table; command->name; command++)
        fprintf(out, "  %-13s%s\n", command->name, command->purpose);
    fputs("\n'weir COMMAND --help' lists a command's options, and 'man weir' says more.\n"
          "'weir --version' lists what was built in.\n"
          "Exit status: 0 done; 1 failure or damaged input; 2 wrong usage.\n",
          out);
}

static void print_option(const struct option_spec *spec)
{
    int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
    width += printf("--%s", spec->name);
    if (spec->argument)
        width += printf(" %s", spec->argument);
    if (width + 2 > HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

void print_command_help(const struct command *command)
{
    printf("Usage: weir %s%s\n%s.\n", command->name, command->synopsis, command->purpose);
    const char *heading = NULL;
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (!(spec->commands & command->id))
            continue;
        if (heading != heading_of_option(spec))
            printf("\n%s:\n", heading = heading_of_option(spec));
        print_option(spec);
    }
    printf("\nDefaults are in parentheses. 'man weir-%s' has examples.\n", command->name);
}

static void print_feature(void *context, const char *name, const char *detail)
{
    (void)context;
    printf("%-13s%s\n", name, detail);
}

void print_version(void)
{
    puts("weir " WEIR_VERSION);
    weir_list_features(print_feature, NULL);
}
