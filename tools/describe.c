/* describe [COMMAND] <TEMPLATE: fills in a man page or the bash completion from the tables of
 * commands and options. It is built for the machine that builds, since weir may not run there. */
#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/option_table.h"

static void print_roff_letter(char letter)
{
    static const char special[] = "-\\'^~";
    static const char *const escapes[] = {"\\-", "\\e", "\\(aq", "\\(ha", "\\(ti"};
    const char *found = strchr(special, letter);
    if (found)
        fputs(escapes[found - special], stdout);
    else
        putchar(letter);
}

static void print_roff(const char *text)
{
    while (*text)
        print_roff_letter(*text++);
}

/* What is typed as it stands is bold, and what stands for a value is italic. */
static char font_of(char letter)
{
    if (isupper((unsigned char)letter))
        return 'I';
    return isalnum((unsigned char)letter) || letter == '-' ? 'B' : 'R';
}

static void print_usage(const char *usage)
{
    char font = 'R';
    for (; *usage; usage++) {
        if (font_of(*usage) != font)
            printf("\\f%c", font = font_of(*usage));
        print_roff_letter(*usage);
    }
    puts("\\fR");
}

static void print_page_head(const struct command *command)
{
    fputs(".TH WEIR-", stdout);
    for (const char *letter = command->name; *letter; letter++)
        putchar(toupper((unsigned char)*letter));
    puts(" 1 @DATE@ \"weir @VERSION@\" \"weir manual\"");
    printf(".SH NAME\nweir\\-%s \\- %c%s\n", command->name,
           tolower((unsigned char)command->purpose[0]), command->purpose + 1);
    printf(".SH SYNOPSIS\n.SY \"weir %s\"\n", command->name);
    if (*command->synopsis)
        print_usage(command->synopsis + 1);
    puts(".YS");
}

static void print_page_option(const struct option_spec *spec)
{
    puts(".TP");
    if (spec->letter)
        printf("\\fB\\-%c\\fR, ", spec->letter);
    fputs("\\fB\\-\\-", stdout);
    print_roff(spec->name);
    fputs(spec->argument ? "\\fR " : "", stdout);
    print_usage(spec->argument ? spec->argument : "");
    fputs("\\&", stdout);
    print_roff(spec->help);
    putchar('\n');
}

static void print_page_options(const struct command *command)
{
    puts(".SH OPTIONS");
    if (command->id != DEVICES)
        puts("Defaults are in parentheses.\n.BR weir (1)\nsays how values are spelt.");
    const char *heading = NULL;
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (!(spec->commands & command->id))
            continue;
        if (heading != heading_of_option(spec))
            printf(".SS %s\n", heading = heading_of_option(spec));
        print_page_option(spec);
    }
}

static void print_page_commands(void)
{
    for (const struct command *command = command_table; command->name; command++)
        printf(".TP\n.BR weir\\-%s (1)\n%s.\n", command->name, command->purpose);
}

/* The words to offer, with '|' between. The completion expands those in angle brackets. */
static const char *values_of(const struct option_spec *spec)
{
    if (spec->parse == parse_path)
        return "<file>";
    switch (spec->id) {
    case OPTION_INTERFACE:
        return "<interface>|any";
    case OPTION_TX:
        return "<interface>";
    case OPTION_USER:
        return "<user>";
    case OPTION_STAGES:
        return "dedup|fingerprint|dedup,fingerprint|fingerprint,dedup|none";
    case OPTION_SIZES:
        return SIZE_MIX_CHOICES;
    case OPTION_DEVICES:
        return "all";
    default:
        return strchr(spec->argument, '|') ? spec->argument : "";
    }
}

static void print_completions_of(const struct command *command)
{
    printf("    [%s]='", command->name);
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        if (spec->commands & command->id)
            printf("--%s|", spec->name);
    puts("'");
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (!(spec->commands & command->id) || !spec->argument)
            continue;
        printf("    ['%s --%s']='%s'\n", command->name, spec->name, values_of(spec));
        if (spec->letter)
            printf("    ['%s -%c']='%s'\n", command->name, spec->letter, values_of(spec));
    }
}

static void print_commands_after(const char *word, const char *others)
{
    printf("    [%s]='", word);
    for (const struct command *command = command_table; command->name; command++)
        printf("%s|", command->name);
    printf("%s'\n", others);
}

static void print_completions(void)
{
    print_commands_after("weir", "help|--help|--version");
    print_commands_after("help", "");
    for (const struct command *command = command_table; command->name; command++)
        print_completions_of(command);
}

static void fill_line(const char *line, const struct command *command)
{
    if (command && strcmp(line, "@HEAD@\n") == 0)
        print_page_head(command);
    else if (command && strcmp(line, "@OPTIONS@\n") == 0)
        print_page_options(command);
    else if (strcmp(line, "@COMMANDS@\n") == 0)
        print_page_commands();
    else if (strcmp(line, "@COMPLETIONS@\n") == 0)
        print_completions();
    else
        fputs(line, stdout);
}

int main(int argc, char **argv)
{
    const struct command *command = argc > 1 ? find_command(argv[1]) : NULL;
    if (argc > 1 && !command) {
        fprintf(stderr, "describe: weir has no command '%s'\n", argv[1]);
        return EXIT_FAILURE;
    }
    for (char line[BUFSIZ]; fgets(line, sizeof line, stdin);)
        fill_line(line, command);
    return ferror(stdin) || fflush(stdout) != 0 || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
