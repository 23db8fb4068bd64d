# Starts a task's commands, and reports on descriptor 3 in the lines that runner-report.ts reads.
# Arguments: the numbers of the prctl, capset and prlimit64 system calls, or 0 where there are none, and then the uid
# and gid of the task, if it has its own.
# It reads one order a line: `phase`, `end`, or `run` and then, in hex, the mark, stdin, stdout, stderr, folder, the
# count of arguments, the arguments and the environment. With an empty stdin, a command shares descriptor 4.

$0 = 'closeout-runner';
# syscall takes a string for a pointer, so an argument must be made a number first.
my ($prctl, $capset, $prlimit) = map { 0 + $_ } splice @ARGV, 0, 3;
my ($uid, $gid) = @ARGV;
my ($PR_SET_DUMPABLE, $PR_SET_CHILD_SUBREAPER, $RLIMIT_LOCKS) = (4, 36, 10);
open(my $report, '>&=', 3) or die "descriptor 3: $!\n";
open(my $input, '<&=', 4) or die "descriptor 4: $!\n";
if ($prctl) {
  syscall($prctl, $PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  # The task may not trace this process, or borrow its descriptors.
  syscall($prctl, $PR_SET_DUMPABLE, 0, 0, 0, 0);
}
# Unlike an ignored signal, a handled one goes back to its default in the task.
$SIG{$_} = sub {} for qw(CHLD HUP INT PIPE QUIT TERM USR1 USR2);
my ($phases, $commands, $orders, %command_of) = (0, 0, '');

sub tell_supervisor { syswrite $report, "@_\n" }
sub give_up { print STDERR "closeout: $_[1]\n"; exit $_[0] }

# Marks the next child, and all that it starts. The kernel no longer uses the limit on file locks, and a process keeps
# it through setsid, a double fork and an empty environment.
sub mark {
  my $limits = pack 'x16';
  return unless $_[0] && $prlimit && syscall($prlimit, 0, $RLIMIT_LOCKS, 0, $limits) == 0;
  substr($limits, 0, 8) = pack 'Q', $_[0];
  syscall($prlimit, 0, $RLIMIT_LOCKS, $limits, 0);
}

# Puts a plain pipe behind standard input, since opening /dev/stdin on a FIFO whose writer has gone blocks for ever.
# The process that copies is an orphan, so that the command has no child that it did not start.
sub relay_input {
  pipe(my $from, my $to) or return;
  my $pid = fork // return;
  if ($pid == 0) {
    close $_ for $from, STDOUT, STDERR;
    exit 0 if fork // exit 1;
    $SIG{$_} = 'DEFAULT' for qw(PIPE TERM);
    # A signal to the command's group would interrupt the read, and so end an input that the command still needs.
    $SIG{$_} = 'IGNORE' for qw(HUP INT QUIT USR1 USR2);
    select $to;
    $| = 1;
    while (sysread STDIN, my $bytes, 65536) { print $bytes }
    exit 0;
  }
  waitpid($pid, 0) == $pid && $? == 0 && open(STDIN, '<&', $from);
}

sub become_command {
  my ($fifo, $stdout, $stderr, $folder, $count, @env) = @_;
  my @argv = splice @env, 0, $count;
  my $name = $argv[0];
  close $report;
  setpgrp 0, 0;
  open(STDIN, '<&', $fifo // $input) && close($input) && open(STDOUT, '>', $stdout) && open(STDERR, '>', $stderr)
    or give_up 126, "cannot connect the input and output: $!";
  if (defined $uid) {
    $) = "$gid $gid"; $( = $gid; ($<, $>) = ($uid, $uid);
    $< == $uid && $> == $uid && $( == $gid && $) eq "$gid $gid" or give_up 126, "cannot become user $uid: $!";
    # Under bubblewrap, capabilities outlast a change of user.
    my ($header, $none) = (pack('LL', 0x20080522, 0), pack('x24'));
    $^O ne 'linux' || $capset && syscall($capset, $header, $none) == 0 or give_up 126, "cannot drop privileges: $!";
  }
  !$fifo || close($fifo) && relay_input() or give_up 126, "cannot connect the input: $!";
  chdir $folder or give_up 126, "cannot enter $folder: $!";
  %ENV = map { split /=/, $_, 2 } @env;
  exec { $name } @argv;
  my $why = "$!";
  my @places = $name =~ m{/} ? ($name) : map { "$_/$name" } split /:/, $ENV{PATH};
  give_up 127, "$name: command not found" unless $name ne '' && grep { -e } @places;
  give_up 126, "$name: $why";
}

# True while any child is left, adopted ones too.
sub reap {
  my $pid;
  while (($pid = waitpid -1, 1) > 0) {
    next unless exists $command_of{$pid};
    tell_supervisor 'close', delete $command_of{$pid}, $? & 127 ? ('signal', $? & 127) : ('exit', $? >> 8);
  }
  return $pid == 0;
}

sub children {
  opendir(my $proc, '/proc') or return;
  return grep {
    my $stat;
    /^\d+$/ && open($stat, '<', "/proc/$_/stat") && join('', <$stat>) =~ /.*\) \S (\d+)/s && $1 == $$;
  } readdir $proc;
}

sub finish {
  # Each child that dies hands its own children over, until there are none.
  for (1 .. 500) {
    last unless reap();
    kill 'KILL', children(), map { -$_ } keys %command_of;
    select undef, undef, undef, 0.01;
  }
  tell_supervisor 'end', $_[0], $phases, $commands;
  exit 0;
}

while (1) {
  reap();
  vec(my $readable = '', 0, 1) = 1;
  # A child's exit interrupts the wait. The limit covers an exit just before it.
  next if select($readable, undef, undef, 0.1) <= 0;
  # With the supervisor gone nobody keeps the deadline, so the task ends now.
  sysread(STDIN, $orders, 65536, length $orders) or finish 'error';
  while ((my $length = index $orders, "\n") >= 0) {
    my ($verb, @fields) = split / /, substr(substr($orders, 0, $length + 1, ''), 0, -1), -1;
    finish 'ok' if $verb eq 'end';
    if ($verb eq 'phase') { tell_supervisor 'phase', $phases++; next }
    my ($mark, $stdin, @rest) = map { pack 'H*', $_ } @fields;
    my $fifo;
    $stdin eq '' or open($fifo, '<', $stdin) or finish 'error';
    mark $mark;
    my $pid = fork // finish 'error';
    become_command $fifo, @rest if $pid == 0;
    setpgrp $pid, $pid;
    tell_supervisor 'open', $command_of{$pid} = $commands++, $pid;
  }
}
