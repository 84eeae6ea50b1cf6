# The program that process sandboxes run in. Its main function is the fork server's. This directory is the guest's side
# of the crossing, and nothing in it is trusted once the process is confined.
cheri_jni_guest_program(cheri-jni-host cheri_fork_server)
