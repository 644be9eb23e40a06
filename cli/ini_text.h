/* The names, quotes and comments within a line of an INI file. */
#ifndef CLI_INI_TEXT_H
#define CLI_INI_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* A key or section as the tables spell it. What is too long to be either is cut. */
struct ini_name {
    char text[64];
};
struct ini_name ini_plain_name(const char *text, size_t length);

bool ini_is_blank_or_comment(const char *text);

/* These return NULL, or what is wrong with the text. */
const char *ini_check_spaces(const char *text);
/* Removes the quotes and the comment. */
const char *ini_unwrap_value(char *value, bool is_file_name);

#endif
