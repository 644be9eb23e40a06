#include "pipeline/tasks/tree.h"

#include <sys/param.h>

enum { LEFT, RIGHT };

static uint64_t reach_of(const struct node *node)
{
    return node ? node->reach : 0;
}

static uint64_t first_birth_of(const struct node *node)
{
    return node ? node->first_birth : UINT64_MAX;
}

/* Brings up to date what a range knows of those below it. Gives whether that changed. */
static bool sum_up(struct node *node)
{
    if (!node->is_range)
        return false;
    const struct node *left = node->child[LEFT];
    const struct node *right = node->child[RIGHT];
    const uint64_t reach = MAX(node->key.minor, MAX(reach_of(left), reach_of(right)));
    const uint64_t first_birth = MIN(node->birth, MIN(first_birth_of(left), first_birth_of(right)));
    const bool has_changed = reach != node->reach || first_birth != node->first_birth;
    node->reach = reach;
    node->first_birth = first_birth;
    return has_changed;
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
    node->first_birth = parent->first_birth;
    sum_up(parent);
}

static void sum_up_from(struct node *node)
{
    while (node && sum_up(node))
        node = node->parent;
}

static void insert(struct tree *tree, struct node *node, bool is_range)
{
    const bool is_last = !tree->last || !key_precedes(node->key, tree->last->key);
    struct node *parent = is_last ? tree->last : NULL;
    struct node **link = parent ? &parent->child[RIGHT] : &tree->root;
    while (*link) {
        parent = *link;
        link = &parent->child[!key_precedes(node->key, parent->key)];
    }
    if (is_last)
        tree->last = node;
    if (!tree->first || link == &tree->first->child[LEFT])
        tree->first = node;

    tree->seed = tree->seed * UINT64_C(6364136223846793005) + 1;
    *node = (struct node){node->key, parent, .birth = node->birth,
                          .heat = (uint32_t)(tree->seed >> 32), .is_range = is_range};
    *link = node;
    sum_up_from(node);
    while (node->parent && node->parent->heat < node->heat)
        rotate_up(tree, node);
}

void tree_insert(struct tree *tree, struct node *node)
{
    insert(tree, node, false);
}

void tree_insert_range(struct tree *tree, struct node *node)
{
    insert(tree, node, true);
}

/* What takes the place of the node at that end. */
static struct node *next_from_end(const struct node *end, bool side)
{
    struct node *node = end->child[!side];
    while (node && node->child[side])
        node = node->child[side];
    return node ? node : end->parent;
}

void tree_remove(struct tree *tree, struct node *node)
{
    if (node == tree->first)
        tree->first = next_from_end(node, LEFT);
    if (node == tree->last)
        tree->last = next_from_end(node, RIGHT);
    while (node->child[LEFT] && node->child[RIGHT])
        rotate_up(tree, node->child[node->child[RIGHT]->heat > node->child[LEFT]->heat]);
    replace(tree, node, node->child[!node->child[LEFT]]);
    sum_up_from(node->parent);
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

/* Gives `best`, unless a hotter one is at `at` or below it. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
static struct node *hottest_older(struct node *at, const struct node *node, struct node *best)
{
    while (at && at->reach > node->key.major && at->first_birth < node->birth &&
           (!best || at->heat > best->heat)) {
        if (at->key.major < node->key.minor) {
            if (at->key.minor > node->key.major && at->birth < node->birth)
                return at;
            best = hottest_older(at->child[RIGHT], node, best);
        }
        at = at->child[LEFT];
    }
    return best;
}

struct node *tree_pick_older(const struct tree *tree, const struct node *node)
{
    return hottest_older(tree->root, node, NULL);
}
