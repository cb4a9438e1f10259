/* What HPC Challenge's copy of STREAM needs of the rest of that suite. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *outFname;
    int StreamThreads, StreamVectorSize;
} HPCC_Params;

#define HPCC_XMALLOC(type, count) ((type *)aligned_alloc(64, (sizeof(type) * (count) + 63) / 64 * 64))
#define HPCC_free free
#define HPCC_LocalVectorSize(params, ...) ((params)->StreamVectorSize)
#define Mmin(a, b) ((a) < (b) ? (a) : (b))
#define Mmax(a, b) ((a) > (b) ? (a) : (b))

int HPCC_Stream(HPCC_Params *, int, MPI_Comm, int, double *, double *, double *, double *, int *);
