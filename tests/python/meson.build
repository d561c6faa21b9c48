# These run under pytest, and not Criterion.
foreach name, tools : {'python': 'python', 'python-torch': 'torch'}
  test(name, find_program('run'), args: tools, env: test_env, depends: programs, timeout: 900)
endforeach
