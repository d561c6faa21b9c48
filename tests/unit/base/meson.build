suites += {'base': [files('elem.c', 'formula.c', 'text.c'), [base_dep]]}
