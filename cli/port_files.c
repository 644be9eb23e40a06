#include "cli/port_files.h"

#include <stdio.h>
#include <string.h>

#include "cli/inputs.h"

enum { EAL_TEXT, TX_TEXT, FIRST_INPUT_TEXT };

/* NULL if it names no port. */
static const char *text_at(const struct options *options, size_t place)
{
    if (place == EAL_TEXT)
        return option_text(options, OPTION_EAL);
    if (place != TX_TEXT && !is_live(options))
        return NULL;
    const char *name = place == TX_TEXT ? option_text(options, OPTION_TX)
                                        : options->inputs[place - FIRST_INPUT_TEXT];
    return names_dpdk_port(name) ? name : NULL;
}

bool next_port_file(struct port_files *files)
{
    while (!files->rest || !(files->rest = strstr(files->rest, files->key))) {
        if (files->next_text == FIRST_INPUT_TEXT + files->options->input_count)
            return false;
        files->rest = text_at(files->options, files->next_text++);
    }
    const char *path = files->rest + strlen(files->key);
    const size_t length = strcspn(path, files->next_text - 1 == EAL_TEXT ? ", " : ",");
    snprintf(files->path, sizeof files->path, "%.*s", (int)length, path);
    files->rest = path + length;
    return true;
}
