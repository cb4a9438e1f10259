SELECT jobs.spec, specs.spec, record, ended, state, ending
FROM jobs JOIN specs ON specs.id = jobs.spec
