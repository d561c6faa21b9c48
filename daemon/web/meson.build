web_files = files(
  'api.js',
  'convergence.js',
  'devices.js',
  'dom.js',
  'editor.js',
  'format.js',
  'heatmap.js',
  'history.js',
  'icon.svg',
  'index.html',
  'job.js',
  'jobs.js',
  'main.js',
  'misses.js',
  'openapi.json',
  'overview.js',
  'page.css',
  'parallel.js',
  'plot.css',
  'plot.js',
  'project.js',
  'result.js',
  'results.js',
  'roofline.js',
  'space.js',
  'submit.js',
  'table.js',
  'theme.css',
  'theme.js',
  'token.js',
  'widgets.js',
)

if import('fs').is_file(get_option('d3'))
  web_files += files(get_option('d3'))
else
  warning(
    'There is no @0@, so the dashboard will have no plots.'.format(get_option('d3')),
    'Install D3 5 (Debian\'s node-d3), or give its d3.min.js with -Dd3=PATH, and reconfigure.',
  )
endif

web_assets = custom_target(
  input: web_files,
  output: 'assets.c',
  command: [find_program('embed'), '@INPUT@'],
  capture: true,
)
