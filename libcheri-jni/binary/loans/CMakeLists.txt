# Lending takes a running sandbox, so the tests are in ../process.
cheri_jni_library(cheri_loans cheri_region)
