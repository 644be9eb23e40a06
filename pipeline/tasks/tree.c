#include "pipeline/tasks/tree.h"

#include <sys/param.h>

enum { LEFT, RIGHT };

static uint64_t reach_of(const struct node *node)
{
    return node ? node->reach : 0;
}

/* Gives whether it changed. */
static bool update_reach(struct node *node)
{
    const uint64_t before = node->reach;
    const uint64_t below = MAX(reach_of(node->child[LEFT]), reach_of(node->child[RIGHT]));
    node->reach = MAX(node->key.minor, below);
    return node->reach != before;
}

static void replace(struct tree *tree, const struct node *old, struct node *heir)
{
    if (old->parent)
        old->parent->child[old->parent->child[RIGHT] == old] = heir;
    else
        tree->root = heir;
    if (heir)
        heir->parent = old->parent;
}

static void rotate_up(struct tree *tree, struct node *node)
{
    struct node *parent = node->parent;
    const bool side = parent->child[RIGHT] == node;
    replace(tree, parent, node);
    parent->child[side] = node->child[!side];
    if (parent->child[side])
        parent->child[side]->parent = parent;
    node->child[!side] = parent;
    parent->parent = node;
    node->reach = parent->reach;
    update_reach(parent);
}

void tree_insert(struct tree *tree, struct node *node)
{
    struct node *parent = NULL;
    struct node **link = &tree->root;
    while (*link) {
        parent = *link;
        parent->reach = MAX(parent->reach, node->key.minor);
        link = &parent->child[!key_precedes(node->key, parent->key)];
    }
    tree->seed = tree->seed * UINT64_C(6364136223846793005) + 1;
    *node = (struct node){node->key, parent, .reach = node->key.minor,
                          .heat = (uint32_t)(tree->seed >> 32)};
    *link = node;
    while (node->parent && node->parent->heat < node->heat)
        rotate_up(tree, node);
}

void tree_remove(struct tree *tree, struct node *node)
{
    while (node->child[LEFT] && node->child[RIGHT])
        rotate_up(tree, node->child[node->child[RIGHT]->heat > node->child[LEFT]->heat]);
    replace(tree, node, node->child[!node->child[LEFT]]);
    for (struct node *above = node->parent; above && update_reach(above);)
        above = above->parent;
}

static struct node *nearest(const struct tree *tree, struct key key, bool is_below)
{
    struct node *found = NULL;
    for (struct node *node = tree->root; node;) {
        const bool precedes = key_precedes(node->key, key);
        if (precedes == is_below)
            found = node;
        node = node->child[precedes];
    }
    return found;
}

struct node *tree_from(const struct tree *tree, struct key key)
{
    return nearest(tree, key, false);
}

struct node *tree_below(const struct tree *tree, struct key key)
{
    return nearest(tree, key, true);
}

struct node *tree_first(const struct tree *tree)
{
    return tree_from(tree, (struct key){0});
}

/* The first range, at `node` or below it, that ends after `begin`. */
static struct node *first_past(struct node *node, uint64_t begin)
{
    while (node && node->reach > begin) {
        if (reach_of(node->child[LEFT]) > begin)
            node = node->child[LEFT];
        else if (node->key.minor > begin)
            return node;
        else
            node = node->child[RIGHT];
    }
    return NULL;
}

static struct node *next_past(struct node *node, uint64_t begin)
{
    while (reach_of(node->child[RIGHT]) <= begin) {
        while (node->parent && node->parent->child[RIGHT] == node)
            node = node->parent;
        node = node->parent;
        if (!node || node->key.minor > begin)
            return node;
    }
    return first_past(node->child[RIGHT], begin);
}

static struct node *if_before(struct node *node, uint64_t end)
{
    return node && node->key.major < end ? node : NULL;
}

struct node *tree_first_overlap(const struct tree *tree, struct key range)
{
    return if_before(first_past(tree->root, range.major), range.minor);
}

struct node *tree_next_overlap(struct node *node, struct key range)
{
    return if_before(next_past(node, range.major), range.minor);
}
