suites += {
  'access': [
    files(
      '../service/external_fixture.c',
      '../service/fixture.c',
      'clients.c',
      'fixture.c',
      'projects.c',
      'quotas.c',
      'routes.c',
      'tls.c',
      'tokens.c',
    ),
    [client_dep, daemon_dep, support_dep],
  ],
}
