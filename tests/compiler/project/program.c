#include "factors.h"

int main(void) { return product() == 42 ? 0 : 1; }
