/* An ordered set whose nodes lie in their owners, so that nothing here can fail. It is a treap:
 * each operation takes logarithmic time on average, and constant time at the two ends. */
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
    uint64_t birth; /* optional, for tree_pick_older */
    /* Here and below: the greatest end of a range, and the least birth. */
    uint64_t reach, first_birth;
    uint32_t heat; /* random, and never above the parent's */
    bool is_range;
};

/* Start from {0}. */
struct tree {
    struct node *root, *first, *last;
    uint64_t seed;
};

void tree_insert(struct tree *tree, struct node *node);
/* For a key that is a range, from `major` up to `minor`. */
void tree_insert_range(struct tree *tree, struct node *node);
void tree_remove(struct tree *tree, struct node *node);

/* These give NULL if there is none. */

/* The first that is not below `key`, and the last that is. */
struct node *tree_from(const struct tree *tree, struct key key);
struct node *tree_below(const struct tree *tree, struct key key);

/* In a tree of ranges: those that overlap `range`, in order. */
struct node *tree_first_overlap(const struct tree *tree, struct key range);
struct node *tree_next_overlap(struct node *node, struct key range);
/* One of those that overlap `node` and were born before it, each with the same chance. */
struct node *tree_pick_older(const struct tree *tree, const struct node *node);

static inline bool keys_are_equal(struct key a, struct key b)
{
    return a.major == b.major && a.minor == b.minor;
}

static inline bool key_precedes(struct key a, struct key b)
{
    return a.major != b.major ? a.major < b.major : a.minor < b.minor;
}

#endif
