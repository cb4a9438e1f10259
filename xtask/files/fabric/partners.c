/* Each rank exchanges a megabyte with the one half the job away, and says where it runs. */
#include <mpi.h>
#include <stdio.h>

static char message[1000000];

int main(int argc, char **argv) {
    int rank, size, length;
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int partner = (rank + size / 2) % size;
    MPI_Sendrecv_replace(message, sizeof message, MPI_CHAR, partner, 0, partner, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    MPI_Get_processor_name(host, &length);
    printf("%d %s\n", rank, host);
    return MPI_Finalize();
}
