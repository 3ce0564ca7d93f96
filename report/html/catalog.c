#include "report/html/catalog.h"

#include "report/html/source.h"
#include "report/model/table.h"

/* In bytes of the page. */
#define FIRST_ROOM 500000
#define SITE_ROOM 900000
#define STACK_ROOM 1000000

/* About what each takes besides its text. */
#define TOTALS_BYTES 240
#define FRAME_BYTES 32
#define NUMBER_BYTES 6

#define COLORED_SITES 8
#define SITES_WITH_SOURCE 400

struct catalog {
    const struct analysis *analysis;
    int64_t room;
    json_t *texts;
    json_t *frames;
    json_t *stacks;
    json_t *sites;
    GHashTable *text_numbers;  /* each of these holds a number plus one */
    GHashTable *stack_numbers; /* by the bytes of its frames, so that processes share stacks */
    int *frame_numbers;
    int *site_numbers;
    int *bare_stack_numbers; /* by site */
    GHashTable *answers;     /* by struct stack, a number plus two */
    GPtrArray *ranked_sites;
    uint64_t stacks_omitted;
};

static int append(json_t *array, json_t *value)
{
    json_array_append_new(array, value);
    return (int)json_array_size(array);
}

/* A '<' is written as six bytes. */
static int64_t written_length(const char *text)
{
    int64_t length = 3;

    for (; *text; text++)
        length += *text == '<' ? 6 : 1;
    return length;
}

static int text_index(struct catalog *catalog, const char *text)
{
    int number = GPOINTER_TO_INT(g_hash_table_lookup(catalog->text_numbers, text));

    if (!number) {
        json_t *string = data_text(text);

        catalog->room -= written_length(json_string_value(string));
        number = append(catalog->texts, string);
        g_hash_table_insert(catalog->text_numbers, g_strdup(text), GINT_TO_POINTER(number));
    }
    return number - 1;
}

static int frame_number(struct catalog *catalog, const struct frame *frame)
{
    int *number = &catalog->frame_numbers[frame->index];

    if (!*number) {
        g_autofree char *short_name = frame_short_function(frame);
        const char *texts[] = {frame->function, short_name, frame->file, frame->module};
        json_t *row = json_array();

        for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
            DATA_APPEND(row, text_index(catalog, texts[i]));
        *number = append(catalog->frames, DATA_APPEND(row, frame->line, frame->library,
                                                      frame->installed, frame_is_python(frame)));
        catalog->room -= FRAME_BYTES;
    }
    return *number - 1;
}

static json_t *site_json(struct catalog *catalog, const struct site *site)
{
    const struct trace *trace = catalog->analysis->traces->pdata[0];
    json_t *totals = json_array();
    json_t *source = json_array_size(catalog->sites) < SITES_WITH_SOURCE
                         ? source_excerpt(site->frame, trace->process.start_unix_ns)
                         : NULL;
    const struct data_field fields[] = {
        {"frame", json_integer(frame_number(catalog, site->frame))},
        {"inner", json_integer(site->inner ? frame_number(catalog, site->inner) : -1)},
        {"totals", totals},
        {"source", source},
    };

    if (source)
        catalog->room -= (int64_t)json_dumpb(source, NULL, 0, JSON_COMPACT);
    for (int class = 0; class < MEMORY_CLASSES; class ++) {
        const struct totals *sums = &site->totals[class];
        bool any = sums->allocated.blocks || sums->at_peak.blocks;

        json_array_append_new(totals, any ? data_totals(sums) : json_null());
        catalog->room -= any ? TOTALS_BYTES : NUMBER_BYTES;
    }
    return DATA_OBJECT(fields);
}

static int site_number(struct catalog *catalog, const struct site *site)
{
    int *number = &catalog->site_numbers[site->index];

    if (!*number && catalog->room > 0)
        *number = append(catalog->sites, site_json(catalog, site));
    return *number - 1;
}

static int number_stack(struct catalog *catalog, const struct stack *stack)
{
    g_autoptr(GBytes) key =
        g_bytes_new_static(stack->frames, stack->depth * sizeof(const struct frame *));
    int number = GPOINTER_TO_INT(g_hash_table_lookup(catalog->stack_numbers, key));
    bool roomy = catalog->room > 0;
    int site = site_number(catalog, stack->site);
    int *bare = &catalog->bare_stack_numbers[stack->site->index];
    json_t *row;

    if (number)
        return number - 1;
    if (!roomy) {
        catalog->stacks_omitted++;
        if (site >= 0 && !*bare)
            *bare = append(catalog->stacks, DATA_APPEND(json_array(), site));
        return *bare - 1;
    }
    row = DATA_APPEND(json_array(), site);
    for (uint32_t depth = 0; depth < stack->depth; depth++)
        DATA_APPEND(row, frame_number(catalog, stack->frames[depth]));
    catalog->room -= NUMBER_BYTES * (stack->depth + INT64_C(1));
    number = append(catalog->stacks, row);
    g_hash_table_insert(catalog->stack_numbers, g_bytes_ref(key), GINT_TO_POINTER(number));
    return number - 1;
}

int catalog_stack(struct catalog *catalog, const struct stack *stack)
{
    int answer = GPOINTER_TO_INT(g_hash_table_lookup(catalog->answers, stack));

    if (!answer && stack) {
        answer = number_stack(catalog, stack) + 2;
        g_hash_table_insert(catalog->answers, (void *)stack, GINT_TO_POINTER(answer));
    }
    return stack ? answer - 2 : -1;
}

static double share(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

/* Churn matters, but less than what stays. */
static double weight(const struct totals *part, const struct totals *whole)
{
    double stays = MAX(share(part->at_peak.bytes, whole->at_peak.bytes),
                       share(part->leaked.bytes, whole->leaked.bytes) / 2);
    double churns = MAX(share(part->allocated.bytes, whole->allocated.bytes),
                        share(part->allocated.blocks, whole->allocated.blocks));

    return MAX(stays, churns / 4);
}

static double usage_weight(const struct usage *usage)
{
    return weight(&usage->totals, &usage->space->totals);
}

/* The memory that the page opens on matters most. */
static double site_weight(const struct site *site, const struct analysis *analysis)
{
    double most = 0;

    for (int class = 0; class < MEMORY_CLASSES; class ++)
        most = MAX(most, weight(&site->totals[class], &analysis->totals[class]) /
                             (class == (int)analysis->main_class ? 1 : 16));
    return most;
}

static int by_site_weight(const void *a, const void *b, void *analysis)
{
    double first = site_weight(*(struct site *const *)a, analysis);
    double second = site_weight(*(struct site *const *)b, analysis);

    return FALLING(first, second);
}

int usage_by_weight(const void *a, const void *b)
{
    double first = usage_weight(*(struct usage *const *)a);
    double second = usage_weight(*(struct usage *const *)b);

    return FALLING(first, second);
}

struct catalog *catalog_new(const struct verdict *verdict)
{
    const struct analysis *analysis = verdict->analysis;
    struct catalog *catalog = g_new(struct catalog, 1);

    *catalog = (struct catalog){
        .analysis = analysis,
        .room = INT64_MAX,
        .texts = json_array(),
        .frames = json_array(),
        .stacks = json_array(),
        .sites = json_array(),
        .text_numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .stack_numbers =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .frame_numbers = g_new0(int, analysis->symbols.frames->len),
        .site_numbers = g_new0(int, analysis->symbols.sites->len),
        .bare_stack_numbers = g_new0(int, analysis->symbols.sites->len),
        .answers = g_hash_table_new(NULL, NULL),
        .ranked_sites = g_ptr_array_new(),
    };
    TABLE_EACH (struct site, site, analysis->symbols.sites)
        if (site_weight(site, analysis) > 0)
            g_ptr_array_add(catalog->ranked_sites, site);
    g_ptr_array_sort_with_data(catalog->ranked_sites, by_site_weight, (void *)analysis);
    for (guint i = 0; i < MIN(COLORED_SITES, catalog->ranked_sites->len); i++)
        site_number(catalog, catalog->ranked_sites->pdata[i]);
    TABLE_EACH (struct finding, finding, verdict->findings) {
        catalog_stack(catalog, finding->stack);
        catalog_stack(catalog, finding->other);
    }
    catalog->room = FIRST_ROOM;
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    json_decref(catalog->texts);
    json_decref(catalog->frames);
    json_decref(catalog->stacks);
    json_decref(catalog->sites);
    g_hash_table_unref(catalog->text_numbers);
    g_hash_table_unref(catalog->stack_numbers);
    g_free(catalog->frame_numbers);
    g_free(catalog->site_numbers);
    g_free(catalog->bare_stack_numbers);
    g_hash_table_unref(catalog->answers);
    g_ptr_array_unref(catalog->ranked_sites);
    g_free(catalog);
}

void catalog_fill(struct catalog *catalog)
{
    g_autoptr(GPtrArray) usages = g_ptr_array_new();

    /* A stack that found no room so far gets another chance. */
    g_hash_table_remove_all(catalog->answers);
    catalog->stacks_omitted = 0;
    catalog->room = SITE_ROOM;
    TABLE_EACH (struct site, site, catalog->ranked_sites)
        site_number(catalog, site);

    TABLE_EACH (struct trace, trace, catalog->analysis->traces)
        TABLE_EACH (struct space, space, trace->spaces)
            TABLE_EACH (struct usage, usage, space->usages)
                if (usage_weight(usage) > 0)
                    g_ptr_array_add(usages, usage);
    g_ptr_array_sort(usages, usage_by_weight);
    catalog->room = MAX(catalog->room, 0) + STACK_ROOM;
    TABLE_EACH (struct usage, usage, usages)
        catalog_stack(catalog, usage->stack);
}

void catalog_describe(const struct catalog *catalog, json_t *object)
{
    uint64_t sites_omitted = 0;

    TABLE_EACH (struct site, site, catalog->ranked_sites)
        sites_omitted += !catalog->site_numbers[site->index];
    json_object_set(object, "texts", catalog->texts);
    json_object_set(object, "frames", catalog->frames);
    json_object_set(object, "stacks", catalog->stacks);
    json_object_set(object, "sites", catalog->sites);
    json_object_set_new(object, "sitesOmitted", data_number(sites_omitted));
    json_object_set_new(object, "stacksOmitted", data_number(catalog->stacks_omitted));
}
