/* With "deadlock", rank 2 waits for a message that nobody sends, and the others for rank 2.
 * With "crash", rank 1 follows a null pointer while the others wait for it. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void exchange_halo(void) {
    int edge;
    MPI_Recv(&edge, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void fill_grid(volatile int *grid) {
    sleep(2);
    *grid = 1;
}

void end_step(void) { MPI_Barrier(MPI_COMM_WORLD); }

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 2 && !strcmp(argv[1], "deadlock")) exchange_halo();
    if (rank == 1 && !strcmp(argv[1], "crash")) fill_grid(NULL);
    end_step();
    return MPI_Finalize();
}
