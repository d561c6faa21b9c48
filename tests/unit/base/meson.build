suites += {'base': [files('elem.c', 'file.c', 'formula.c', 'text.c'), [base_dep, support_dep]]}
