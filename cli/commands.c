#include "cli/commands.h"

#include <stddef.h>
#include <string.h>

const struct command command_table[] = {
    {DEDUP, "dedup", " -r FILE... | -i IFACE [-w FILE] [--tx IFACE] [OPTION]...",
     "Remove duplicate packets, and keep a sender's own repeats"},
    {ANALYZE, "analyze", " -r FILE... | -i IFACE [--html FILE] [OPTION]...",
     "Tell what removing duplicates and repeated bytes would save"},
    {ENCODE, "encode", " -r FILE [-w FILE.weir] [OPTION]...",
     "Replace a capture's repeated byte ranges with references"},
    {DECODE, "decode", " -r FILE.weir [-w FILE] [OPTION]...",
     "Restore the exact bytes that encode was given"},
    {FINGERPRINT, "fingerprint", " -r FILE... | -i IFACE [OPTION]...",
     "Find the selected Rabin fingerprints in a capture's packets"},
    {RUN, "run", " (--config FILE | --stages LIST) [OPTION]...",
     "Take packets through a chain of stages in one pass"},
    {REPLAY, "replay", " -r FILE... --tx IFACE [OPTION]...",
     "Send a capture's packets on an interface or a DPDK port"},
    {GENERATE, "generate", " -w FILE (-c COUNT | --size SIZE) [OPTION]...",
     "Write a seeded synthetic capture"},
    {DEVICES, "devices", "", "List instruction sets and GPUs, and why any cannot be used"},
    {0},
};

const struct command *find_command(const char *name)
{
    for (const struct command *command = command_table; command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}
