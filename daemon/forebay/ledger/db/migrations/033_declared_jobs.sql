-- The settings that applications have given their jobs in code. During a deploy, a job has a row for each version.
create table job_declaration (
    name text not null,
    settings text not null,  -- JSON with sorted keys
    declared_by text not null,
    declared_at timestamptz not null default now(),
    held_until timestamptz not null,  -- renewed while a worker that has these settings is connected
    primary key (name, settings)
) with (fillfactor = 50);
