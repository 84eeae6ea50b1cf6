#ifndef FACTORS_H
#define FACTORS_H

int product(void);

#endif
