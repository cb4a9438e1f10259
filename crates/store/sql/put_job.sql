INSERT INTO jobs (id, array, tasks, user, project, spec, record, ended, state, ending)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
ON CONFLICT (id) DO UPDATE SET
    tasks = ?3, project = ?5, spec = ?6, record = ?7, ended = ?8, state = ?9, ending = ?10
