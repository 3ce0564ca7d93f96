/* The format is a program for a stack machine. Python's pickletools module describes it. */
#include "store/import/pickle.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "store/db.h"

#define MAX_FILE_BYTES ((size_t)2 << 30)
#define READ_BYTES (1 << 20)
#define VALUES_IN_A_BATCH 4096
/* Each level of nesting has at most two open marks and a few waiting containers, plus its items. */
#define MAX_MARKS (2 * PICKLE_MAX_DEPTH)
/* No record has more, and a lookup in a vast dictionary would make the import quadratic. */
#define MAX_KEYS_SEARCHED 64

#define CUT_SHORT "it is cut short"
#define DAMAGED "it is a damaged pickle"
#define TOO_DEEP \
    "it is nested more than " G_STRINGIFY(PICKLE_MAX_DEPTH) " deep, which no snapshot is"

struct pickle {
    GByteArray *file;
    GPtrArray *batches; /* arrays of struct pickle_value */
    unsigned last_batch_used;
    struct pickle_value *root;
};

struct machine {
    struct pickle *pickle;
    const uint8_t *at, *end;
    GPtrArray *stack, *memo;
    unsigned marks[MAX_MARKS], mark_count;
    const char *failure; /* the first */
};

static struct pickle_value nothing;

static void fail(struct machine *machine, const char *why)
{
    if (!machine->failure)
        machine->failure = why;
}

/* NULL past the end. */
static const uint8_t *take(struct machine *machine, uint64_t bytes)
{
    if (bytes > (uint64_t)(machine->end - machine->at)) {
        fail(machine, CUT_SHORT);
        return NULL;
    }
    machine->at += bytes;
    return machine->at - bytes;
}

static uint64_t take_number(struct machine *machine, unsigned bytes)
{
    const uint8_t *start = take(machine, bytes);
    uint64_t number = 0;

    if (start)
        memcpy(&number, start, bytes);
    return GUINT64_FROM_LE(number);
}

static struct pickle_value *push(struct machine *machine, struct pickle_value value)
{
    struct pickle *pickle = machine->pickle;

    if (!pickle->batches->len || pickle->last_batch_used == VALUES_IN_A_BATCH) {
        g_ptr_array_add(pickle->batches, g_new0(struct pickle_value, VALUES_IN_A_BATCH));
        pickle->last_batch_used = 0;
    }
    struct pickle_value *made = pickle->batches->pdata[pickle->batches->len - 1];
    made += pickle->last_batch_used++;
    *made = value;
    g_ptr_array_add(machine->stack, made);
    return made;
}

static void push_other(struct machine *machine, uint64_t bytes)
{
    take(machine, bytes);
    g_ptr_array_add(machine->stack, &nothing);
}

static void push_number(struct machine *machine, uint64_t number)
{
    push(machine, (struct pickle_value){PICKLE_NUMBER, .number = number});
}

static void push_signed(struct machine *machine, uint64_t bytes)
{
    const uint8_t *start = machine->at;

    if (bytes > sizeof(uint64_t) || bytes > (uint64_t)(machine->end - start) ||
        (bytes && start[bytes - 1] & 0x80))
        push_other(machine, bytes);
    else
        push_number(machine, take_number(machine, (unsigned)bytes));
}

static void push_text(struct machine *machine, uint64_t bytes)
{
    const char *text = (const char *)take(machine, bytes);

    if (text)
        push(machine, (struct pickle_value){PICKLE_TEXT, .length = (uint32_t)bytes, .text = text});
}

/* The number of values above the latest mark, which it removes. */
static unsigned pop_mark(struct machine *machine)
{
    if (machine->mark_count && machine->marks[machine->mark_count - 1] <= machine->stack->len)
        return machine->stack->len - machine->marks[--machine->mark_count];
    fail(machine, DAMAGED);
    return 0;
}

static size_t capacity_for(size_t items)
{
    return items ? (size_t)1 << g_bit_storage(items - 1) : 0;
}

static void add_items(struct machine *machine, struct pickle_value *container,
                      struct pickle_value *const *items, unsigned count)
{
    size_t capacity = capacity_for((size_t)container->length + count);

    if (capacity > capacity_for(container->length))
        container->items = g_renew(struct pickle_value *, container->items, capacity);
    for (unsigned i = 0; i < count; i++) {
        container->items[container->length++] = items[i];
        container->depth = MAX(container->depth, MIN(items[i]->depth, PICKLE_MAX_DEPTH) + 1);
    }
    if (container->depth > PICKLE_MAX_DEPTH)
        fail(machine, TOO_DEEP);
}

/* Moves the top values into the container that lies below them. */
static void append(struct machine *machine, enum pickle_type type, unsigned count)
{
    struct pickle_value **values = (struct pickle_value **)machine->stack->pdata;
    unsigned first = machine->stack->len - count;

    if (count >= machine->stack->len || values[first - 1]->type != type ||
        (type == PICKLE_DICT && count % 2)) {
        fail(machine, DAMAGED);
        return;
    }
    add_items(machine, values[first - 1], values + first, count);
    g_ptr_array_set_size(machine->stack, (int)first);
}

static void make_tuple(struct machine *machine, unsigned count)
{
    if (count > machine->stack->len) {
        fail(machine, DAMAGED);
        return;
    }
    unsigned first = machine->stack->len - count;
    struct pickle_value *tuple = push(machine, (struct pickle_value){PICKLE_LIST});

    add_items(machine, tuple, (struct pickle_value **)machine->stack->pdata + first, count);
    g_ptr_array_remove_range(machine->stack, first, count);
}

/* Every pickler numbers what it remembers in order, from 0 or from 1. */
static void remember(struct machine *machine, uint64_t index)
{
    if (!machine->stack->len || index > machine->memo->len + 1) {
        fail(machine, DAMAGED);
        return;
    }
    if (index >= machine->memo->len)
        g_ptr_array_set_size(machine->memo, (int)index + 1);
    machine->memo->pdata[index] = machine->stack->pdata[machine->stack->len - 1];
}

static void recall(struct machine *machine, uint64_t index)
{
    if (index < machine->memo->len && machine->memo->pdata[index])
        g_ptr_array_add(machine->stack, machine->memo->pdata[index]);
    else
        fail(machine, DAMAGED);
}

static void mark(struct machine *machine)
{
    if (machine->mark_count == MAX_MARKS)
        fail(machine, TOO_DEEP);
    else
        machine->marks[machine->mark_count++] = machine->stack->len;
}

enum opcode {
    OP_MARK = '(',
    OP_EMPTY_TUPLE = ')',
    OP_STOP = '.',
    OP_BINBYTES = 'B',
    OP_SHORT_BINBYTES = 'C',
    OP_BINFLOAT = 'G',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_BININT2 = 'M',
    OP_NONE = 'N',
    OP_BINPERSID = 'Q',
    OP_BINUNICODE = 'X',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_GLOBAL = 'c',
    OP_APPENDS = 'e',
    OP_BINGET = 'h',
    OP_LONG_BINGET = 'j',
    OP_BINPUT = 'q',
    OP_LONG_BINPUT = 'r',
    OP_SETITEM = 's',
    OP_TUPLE = 't',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_PROTO = 0x80,
    OP_TUPLE1 = 0x85,
    OP_TUPLE2 = 0x86,
    OP_TUPLE3 = 0x87,
    OP_NEWTRUE = 0x88,
    OP_NEWFALSE = 0x89,
    OP_LONG1 = 0x8a,
    OP_SHORT_BINUNICODE = 0x8c,
    OP_STACK_GLOBAL = 0x93,
    OP_MEMOIZE = 0x94,
    OP_FRAME = 0x95,
};

static void execute(struct machine *machine, enum opcode opcode)
{
    switch (opcode) {
    case OP_PROTO:
    case OP_FRAME:
        take(machine, opcode == OP_PROTO ? 1 : 8);
        break;
    case OP_NONE:
    case OP_BINFLOAT:
        push_other(machine, opcode == OP_NONE ? 0 : 8);
        break;
    case OP_SHORT_BINBYTES:
    case OP_BINBYTES:
        push_other(machine, take_number(machine, opcode == OP_BINBYTES ? 4 : 1));
        break;
    case OP_NEWTRUE:
    case OP_NEWFALSE:
        push_number(machine, opcode == OP_NEWTRUE);
        break;
    case OP_BININT1:
    case OP_BININT2:
        push_number(machine, take_number(machine, opcode == OP_BININT1 ? 1 : 2));
        break;
    case OP_BININT:
    case OP_LONG1:
        push_signed(machine, opcode == OP_BININT ? 4 : take_number(machine, 1));
        break;
    case OP_SHORT_BINUNICODE:
    case OP_BINUNICODE:
        push_text(machine, take_number(machine, opcode == OP_BINUNICODE ? 4 : 1));
        break;
    case OP_EMPTY_LIST:
    case OP_EMPTY_TUPLE:
    case OP_EMPTY_DICT:
        push(machine, (struct pickle_value){opcode == OP_EMPTY_DICT ? PICKLE_DICT : PICKLE_LIST});
        break;
    case OP_MARK:
        mark(machine);
        break;
    case OP_APPEND:
    case OP_APPENDS:
        append(machine, PICKLE_LIST, opcode == OP_APPEND ? 1 : pop_mark(machine));
        break;
    case OP_SETITEM:
    case OP_SETITEMS:
        append(machine, PICKLE_DICT, opcode == OP_SETITEM ? 2 : pop_mark(machine));
        break;
    case OP_TUPLE:
    case OP_TUPLE1:
    case OP_TUPLE2:
    case OP_TUPLE3:
        make_tuple(machine, opcode == OP_TUPLE ? pop_mark(machine) : opcode - OP_TUPLE1 + 1);
        break;
    case OP_MEMOIZE:
        remember(machine, machine->memo->len);
        break;
    case OP_BINPUT:
    case OP_LONG_BINPUT:
        remember(machine, take_number(machine, opcode == OP_BINPUT ? 1 : 4));
        break;
    case OP_BINGET:
    case OP_LONG_BINGET:
        recall(machine, take_number(machine, opcode == OP_BINGET ? 1 : 4));
        break;
    case OP_GLOBAL:
    case OP_STACK_GLOBAL:
    case OP_BINPERSID:
        fail(machine, "it names Python code, which no snapshot does; none of it was run");
        break;
    default:
        fail(machine, "it is damaged, or a pickle of something other than a snapshot");
    }
}

/* Returns NULL, or what is wrong. */
static const char *parse(struct pickle *pickle)
{
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_autoptr(GPtrArray) memo = g_ptr_array_new();
    struct machine machine = {pickle, pickle->file->data, pickle->file->data + pickle->file->len,
                              stack, memo};

    for (const uint8_t *opcode; !machine.failure && (opcode = take(&machine, 1));) {
        if (*opcode == OP_STOP) {
            pickle->root = stack->len == 1 ? stack->pdata[0] : NULL;
            return pickle->root ? NULL : DAMAGED;
        }
        execute(&machine, *opcode);
    }
    return machine.failure;
}

/* Judges a file by its first bytes, so that a large foreign one is refused at once. */
static const char *check_start(const GByteArray *file)
{
    if (!file->len)
        return "it is empty";
    if (file->len >= 2 && !memcmp(file->data, "PK", 2))
        return "it is a zip archive, as torch.save() writes; use "
               "torch.cuda.memory._dump_snapshot()";
    return file->data[0] == OP_PROTO ? NULL : "it is not a pickle of protocol 2 or later";
}

/* Returns NULL, or what is wrong. */
static const char *load(GByteArray *file, const char *path)
{
    gzFile stream = gzopen(path, "rbe");
    const char *failure = stream ? NULL : g_strerror(errno);

    for (int count = 1; !failure && count;) {
        unsigned used = file->len;

        g_byte_array_set_size(file, used + READ_BYTES);
        if ((count = gzread(stream, file->data + used, READ_BYTES)) < 0) {
            gzerror(stream, &count);
            failure = count == Z_ERRNO ? g_strerror(errno) : "it is a damaged gzip file";
            break;
        }
        g_byte_array_set_size(file, used + (unsigned)count);
        failure = file->len > MAX_FILE_BYTES
                      ? "it is larger than 2 GiB; record it with a lower max_entries"
                      : check_start(file);
    }
    if (stream)
        gzclose(stream);
    return failure;
}

static void free_batch(void *batch)
{
    const struct pickle_value *values = batch;

    for (size_t i = 0; i < VALUES_IN_A_BATCH; i++)
        if (values[i].type == PICKLE_LIST || values[i].type == PICKLE_DICT)
            g_free(values[i].items);
    g_free(batch);
}

struct pickle *pickle_read(const char *path, GError **error)
{
    struct pickle *pickle = g_new0(struct pickle, 1);

    pickle->file = g_byte_array_new();
    pickle->batches = g_ptr_array_new_with_free_func(free_batch);

    const char *failure = load(pickle->file, path);
    if (!failure && !(failure = parse(pickle)))
        return pickle;
    g_set_error_literal(error, STORE_ERROR, STORE_ERROR_FAILED, failure);
    pickle_free(pickle);
    return NULL;
}

void pickle_free(struct pickle *pickle)
{
    g_byte_array_unref(pickle->file);
    g_ptr_array_unref(pickle->batches);
    g_free(pickle);
}

const struct pickle_value *pickle_root(const struct pickle *pickle)
{
    return pickle->root;
}

bool pickle_is_text(const struct pickle_value *value, const char *text)
{
    return value && value->type == PICKLE_TEXT && value->length == strlen(text) &&
           !memcmp(value->text, text, value->length);
}

const struct pickle_value *pickle_get(const struct pickle_value *dict, const char *key,
                                      enum pickle_type type)
{
    uint32_t end = dict && dict->type == PICKLE_DICT ? MIN(dict->length, 2 * MAX_KEYS_SEARCHED) : 0;

    for (uint32_t i = 0; i < end; i += 2)
        if (pickle_is_text(dict->items[i], key))
            return dict->items[i + 1]->type == type ? dict->items[i + 1] : NULL;
    return NULL;
}
