# Becomes a command, as a subreaper if it can, and tells it by one more argument whether it could.
# Arguments: the number of the prctl system call, or 0 if there is none, and then the command.

# syscall takes a string for a pointer, so an argument must be made a number first.
my $prctl = 0 + shift @ARGV;
my $PR_SET_CHILD_SUBREAPER = 36;

# A descriptor that the controller inherited, such as a lock or a socket, must not reach the task.
if (opendir my $fds, '/dev/fd') {
  my @inherited = grep { /^[0-9]+$/ && $_ > 3 } readdir $fds;
  closedir $fds;
  for (@inherited) { open(my $handle, '<&=', $_) or next; close $handle }
}
my $adopts = $prctl && syscall($prctl, $PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0;
exec { $ARGV[0] } @ARGV, $adopts ? 'complete' : 'best-effort' or die "$ARGV[0]: $!\n";
