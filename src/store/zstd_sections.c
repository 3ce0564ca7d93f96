#include "store/zstd_sections.h"

#include <dlfcn.h>
#include <gelf.h>
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

typedef size_t decompressor(void *out, size_t out_bytes, const void *in, size_t in_bytes);

/* Loaded when first needed, so that building takes no further package. */
static decompressor *find_decompressor(void)
{
    void *library = dlopen("libzstd.so.1", RTLD_NOW);

    return library ? (decompressor *)dlsym(library, "ZSTD_decompress") : NULL;
}

static bool write_at(int fd, const char *bytes, size_t count, off_t offset)
{
    for (ssize_t done; count; bytes += done, count -= (size_t)done, offset += done)
        if ((done = pwrite(fd, bytes, count, offset)) <= 0)
            return false;
    return true;
}

/* Appends the section's plain bytes to the copy, and points its header at them. */
static bool unpack(Elf *elf, Elf_Scn *section, const GElf_Chdr *packing, int copy)
{
    decompressor *decompress = find_decompressor();
    const Elf64_Ehdr *file = elf64_getehdr(elf);
    const Elf_Data *packed = elf_rawdata(section, NULL);
    GElf_Shdr header;

    if (!decompress || !file || !packed || !gelf_getshdr(section, &header))
        return false;
    header.sh_flags &= ~(Elf64_Xword)SHF_COMPRESSED;
    header.sh_offset = (Elf64_Off)lseek(copy, 0, SEEK_END);
    header.sh_size = packing->ch_size;
    header.sh_addralign = 1;

    char *plain = g_try_malloc(header.sh_size);
    bool done = plain &&
                decompress(plain, header.sh_size, (const char *)packed->d_buf + sizeof(Elf64_Chdr),
                           packed->d_size - sizeof(Elf64_Chdr)) == header.sh_size &&
                write_at(copy, plain, header.sh_size, (off_t)header.sh_offset);
    g_free(plain);
    return done && write_at(copy, (const char *)&header, sizeof(header),
                            (off_t)(file->e_shoff + elf_ndxscn(section) * sizeof(header)));
}

static int copy_of(Elf *elf)
{
    size_t count = 0;
    const char *bytes = elf_rawfile(elf, &count);
    int copy = bytes ? memfd_create("gpuheap-debug", MFD_CLOEXEC) : -1;

    if (copy < 0 || write_at(copy, bytes, count, 0))
        return copy;
    close(copy);
    return -1;
}

int zstd_sections_unpack(int fd, bool *failed)
{
    int copy = -1;
    bool whole = true;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    for (Elf_Scn *section = NULL; elf && whole && (section = elf_nextscn(elf, section));) {
        GElf_Chdr packing;

        if (!gelf_getchdr(section, &packing) || packing.ch_type != ELFCOMPRESS_ZSTD)
            continue;
        if (copy < 0)
            copy = copy_of(elf);
        whole = copy >= 0 && unpack(elf, section, &packing, copy);
    }
    elf_end(elf);
    *failed |= !whole;
    if (copy < 0)
        return fd;
    close(whole ? fd : copy);
    return whole ? copy : fd;
}
