/* Says what built it, and for which processor. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    const char *compiler = "gcc", *arch = "plain";
#ifdef __clang__
    compiler = "clang";
#endif
#ifdef __SSE4_2__
    arch = "fast";
#endif
    MPI_Get_library_version(library, &length);
    printf("%s %.4s %s\n", compiler, library, arch);
    return 0;
}
