suites += {
  'sandbox': [
    files('../service/fixture.c', 'drivers.c', 'lifetime.c', 'linux.c', 'native.c', 'walls.c'),
    [verify_dep, support_dep],
  ],
}
