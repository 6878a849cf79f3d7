#include "cli/run.h"

int main(int argc, char** argv) { return cswbuild::cli::run(argc, argv); }
