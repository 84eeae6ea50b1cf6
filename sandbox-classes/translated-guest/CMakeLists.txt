# The program that translated sandboxes run. This directory is the guest's side of the crossing, and the parts of Linux
# that need no trust.
cheri_jni_guest_program(cheri-jni-guest)
