/* An ordered set whose nodes lie in their owners, so that nothing here can fail. It is a treap:
 * each operation takes logarithmic time on average. */
#ifndef PIPELINE_TASKS_TREE_H
#define PIPELINE_TASKS_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key {
    uint64_t major, minor;
};

struct node {
    struct key key;
    struct node *parent, *child[2];
    uint64_t reach; /* the greatest `minor` here and below */
    uint32_t heat;  /* random, and never above the parent's */
};

/* Start from {0}. */
struct tree {
    struct node *root;
    uint64_t seed;
};

void tree_insert(struct tree *tree, struct node *node);
void tree_remove(struct tree *tree, struct node *node);

/* These give NULL if there is none. */

/* The first that is not below `key`, and the last that is. */
struct node *tree_from(const struct tree *tree, struct key key);
struct node *tree_below(const struct tree *tree, struct key key);
struct node *tree_first(const struct tree *tree);

/* For keys that are ranges, from `major` up to `minor`: those that overlap `range`, in order. */
struct node *tree_first_overlap(const struct tree *tree, struct key range);
struct node *tree_next_overlap(struct node *node, struct key range);

static inline bool keys_are_equal(struct key a, struct key b)
{
    return a.major == b.major && a.minor == b.minor;
}

static inline bool key_precedes(struct key a, struct key b)
{
    return a.major != b.major ? a.major < b.major : a.minor < b.minor;
}

#endif
