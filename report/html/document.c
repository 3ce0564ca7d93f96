#include "report/html/document.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/model/text.h"

static const char page_template[] = {
#include "report/html/web/page.html.inc"
};

static const char style[] = {
#include "report/html/web/bundle.css.inc"
};

/* As a Content-Security-Policy names an inline script or style. Caller frees. */
static char *policy_hash(const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize length = sizeof digest;

    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &length);
    return g_base64_encode(digest, length);
}

/* With no '<', no text can end the script element or open a comment in it. */
static int append_json(const char *bytes, size_t length, void *page)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '<')
            g_string_append(page, "\\u003c");
        else
            g_string_append_c((GString *)page, bytes[i]);
    }
    return 0;
}

/* Only the template is searched for {{names}}, never what fills them. */
static GString *render(const struct document *document)
{
    g_autofree char *style_hash = policy_hash(style);
    g_autofree char *script_hash = policy_hash(document->script);
    g_autofree char *text = g_markup_escape_text(document->text, -1);
    const char *const parts[][2] = {
        {"{{style hash}}", style_hash},   {"{{script hash}}", script_hash}, {"{{style}}", style},
        {"{{script}}", document->script}, {"{{body}}", document->body},     {"{{text}}", text},
    };
    GString *page = g_string_new(NULL);
    const char *rest = page_template;

    for (const char *name; (name = strstr(rest, "{{")); rest = strstr(name, "}}") + 2) {
        g_string_append_len(page, rest, name - rest);
        if (g_str_has_prefix(name, "{{data}}"))
            json_dump_callback(document->data, append_json, page, JSON_COMPACT);
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
            if (g_str_has_prefix(name, parts[i][0]))
                g_string_append(page, parts[i][1]);
    }
    return g_string_append(page, rest);
}

static bool fail(const char *path, const char *reason, GError **error)
{
    g_set_error(error, REPORT_ERROR, 0, "cannot write %s: %s", path, reason);
    return false;
}

static bool is_database(const char *path)
{
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool found;

    if (fd < 0)
        return false;
    found =
        read(fd, start, sizeof start) == sizeof start && memcmp(start, magic, sizeof start) == 0;
    close(fd);
    return found;
}

/* A link is written through, not replaced. Caller frees. */
static char *real_target(const char *path)
{
    char real[PATH_MAX];

    return g_strdup(realpath(path, real) ? real : path);
}

bool document_check_path(const char *path, GError **error)
{
    g_autofree char *target = real_target(path);
    g_autofree char *folder = g_path_get_dirname(target);
    struct stat file;

    if (!strcmp(path, "-"))
        return fail(path, "a page cannot go to standard output, so name a file", error);
    if (stat(path, &file) != 0) {
        if (errno != ENOENT || !*path)
            return fail(path, g_strerror(errno), error);
    } else if (S_ISDIR(file.st_mode)) {
        return fail(path, g_strerror(EISDIR), error);
    } else if (!S_ISREG(file.st_mode)) {
        return true;
    } else if (is_database(path)) {
        return fail(path, "it is a trace or another database, and would be lost", error);
    }
    return access(folder, W_OK | X_OK) == 0 || fail(path, g_strerror(errno), error);
}

/* Closes the descriptor. Returns 0 or an errno value. */
static int write_all(int fd, const GString *page)
{
    int failure = 0;

    if (fd < 0)
        return errno;
    for (size_t done = 0; done < page->len && !failure;) {
        ssize_t written = write(fd, page->str + done, page->len - done);

        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            failure = errno;
    }
    return close(fd) != 0 && !failure ? errno : failure;
}

static int replace_file(const char *path, const GString *page)
{
    g_autofree char *target = real_target(path);
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *draft = g_build_filename(folder, ".gpuheap-XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int failure = write_all(fd, page);

    if (!failure && rename(draft, target) != 0)
        failure = errno;
    if (failure && fd >= 0)
        unlink(draft);
    return failure;
}

bool document_write(const struct document *document, const char *path, GError **error)
{
    g_autoptr(GString) page = NULL;
    struct stat file;
    int failure;

    if (!document_check_path(path, error))
        return false;
    page = render(document);
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        failure = write_all(open(path, O_WRONLY | O_CLOEXEC), page);
    else
        failure = replace_file(path, page);
    return !failure || fail(path, g_strerror(failure), error);
}
