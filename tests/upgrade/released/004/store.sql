CREATE SCHEMA released_site;
CREATE TYPE released_site.delivery_state AS ENUM (
    'pending',
    'sending',
    'delivered',
    'suppressed',
    'dead',
    'cancelled'
);
CREATE TYPE released_site.lane AS ENUM (
    'live',
    'retry',
    'bulk'
);
CREATE FUNCTION released_site.count_deliveries() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'released_site'
    AS $$
begin
    if tg_op = 'INSERT' then
        insert into tally_change (name, counter, n)
        select destination, state, count(*) from new_rows group by destination, state;
    else
        insert into tally_change (name, counter, n)
        select destination, state, sum(n)
        from (select destination, state, 1 as n from new_rows
              union all select destination, state, -1 from old_rows) as moves
        group by destination, state having sum(n) <> 0;
    end if;
    return null;
end $$;
CREATE FUNCTION released_site.count_quarantined() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'released_site'
    AS $$
begin
    insert into tally_change (name, counter, n)
    values (coalesce(new.form, old.form), 'quarantined', case when new.quarantine is null then -1 else 1 end);
    return null;
end $$;
CREATE FUNCTION released_site.count_submissions() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'released_site'
    AS $$
begin
    insert into tally_change (name, counter, n) select form, 'received', count(*) from new_rows group by form;
    return null;
end $$;
CREATE TABLE released_site.alert (
    name text NOT NULL,
    subject text NOT NULL,
    summary text NOT NULL,
    owner text NOT NULL,
    fired_at timestamp with time zone,
    turning_since timestamp with time zone
);
CREATE TABLE released_site.attempt (
    key uuid NOT NULL,
    claim bigint NOT NULL,
    outcome text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    duration_ms integer DEFAULT 0 NOT NULL,
    status smallint,
    cause text
);
CREATE TABLE released_site.audit (
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject text NOT NULL
);
CREATE TABLE released_site.batch (
    id uuid NOT NULL,
    form text NOT NULL,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    key_hash bytea,
    data_hash bytea
);
CREATE TABLE released_site.chore (
    name text NOT NULL,
    taken_at timestamp with time zone NOT NULL
)
WITH (fillfactor='30');
CREATE UNLOGGED TABLE released_site.click (
    hash bytea NOT NULL,
    submission_id uuid NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE released_site.consent_log (
    person bytea NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    kind text NOT NULL,
    source text NOT NULL,
    submission_id uuid,
    form text,
    field text,
    CONSTRAINT consent_log_kind_check CHECK ((kind = ANY (ARRAY['consent'::text, 'opt_out'::text, 'opt_in'::text])))
);
CREATE TABLE released_site.console_session (
    token_hash bytea NOT NULL,
    name text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE released_site.delivery (
    key uuid NOT NULL,
    submission_id uuid NOT NULL,
    destination text NOT NULL,
    state released_site.delivery_state DEFAULT 'pending'::released_site.delivery_state NOT NULL,
    lane released_site.lane NOT NULL,
    generation integer DEFAULT 1 NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    first_due_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone NOT NULL,
    published boolean DEFAULT false NOT NULL,
    queued_at timestamp with time zone DEFAULT now() NOT NULL,
    claim bigint,
    claimed_until timestamp with time zone,
    doubt_since timestamp with time zone,
    finished_at timestamp with time zone,
    reason text,
    remote_id bytea,
    CONSTRAINT dead_for_a_reason CHECK (((state <> 'dead'::released_site.delivery_state) OR (reason IS NOT NULL))),
    CONSTRAINT finished_when_final CHECK (((finished_at IS NULL) = (state = ANY (ARRAY['pending'::released_site.delivery_state, 'sending'::released_site.delivery_state]))))
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='50000', autovacuum_vacuum_cost_delay='1', vacuum_index_cleanup='on');
CREATE TABLE released_site.erasure (
    person bytea NOT NULL,
    asked_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE released_site.errand (
    id uuid NOT NULL,
    integration text NOT NULL,
    wanted_at timestamp with time zone DEFAULT now() NOT NULL,
    request bytea NOT NULL,
    answer bytea
);
CREATE TABLE released_site.instance (
    id text NOT NULL,
    version text NOT NULL,
    digests jsonb NOT NULL,
    offers jsonb NOT NULL,
    broker_ok boolean NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
)
WITH (fillfactor='30');
CREATE TABLE released_site.lease (
    integration text NOT NULL,
    holder text,
    epoch bigint DEFAULT 0 NOT NULL,
    expires_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    last_call_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    cooldown_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    report jsonb DEFAULT '{}'::jsonb NOT NULL
)
WITH (fillfactor='30');
CREATE TABLE released_site.memo (
    person bytea NOT NULL,
    scope text NOT NULL,
    stamp bigint NOT NULL,
    sealed bytea NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE released_site.migration (
    version integer NOT NULL
);
CREATE TABLE released_site.notice (
    channel text NOT NULL,
    "position" bigint NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    content jsonb NOT NULL
);
ALTER TABLE released_site.notice ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME released_site.notice_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE released_site.opt_out (
    person bytea NOT NULL,
    lifted_at timestamp with time zone,
    shown_by text[] DEFAULT '{}'::text[] NOT NULL,
    synced boolean DEFAULT false NOT NULL
);
CREATE TABLE released_site.quota_block (
    id uuid NOT NULL,
    integration text NOT NULL,
    used_by timestamp with time zone NOT NULL,
    calls integer NOT NULL
);
CREATE TABLE released_site.sample (
    slot timestamp with time zone NOT NULL,
    destination text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    arrived bigint NOT NULL,
    delivered bigint NOT NULL,
    backlog bigint NOT NULL
);
CREATE TABLE released_site.schedule (
    name text NOT NULL,
    done_until timestamp with time zone DEFAULT now() NOT NULL,
    claim bigint,
    claimed_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL
);
CREATE TABLE released_site.stored_secret (
    name_hash bytea NOT NULL,
    sealed bytea NOT NULL
);
CREATE TABLE released_site.submission (
    id uuid NOT NULL,
    form text NOT NULL,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    batch_id uuid,
    person bytea,
    key_hash bytea,
    data_hash bytea,
    payload bytea NOT NULL,
    quarantine text
);
ALTER TABLE ONLY released_site.submission ALTER COLUMN payload SET STORAGE EXTERNAL;
CREATE TABLE released_site.tally (
    name text NOT NULL,
    counter text NOT NULL,
    n bigint NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE released_site.tally_change (
    at timestamp with time zone DEFAULT now() NOT NULL,
    name text NOT NULL,
    counter text NOT NULL,
    n bigint NOT NULL
);
CREATE VIEW released_site.total AS
 SELECT parts.name,
    parts.counter,
    (sum(parts.n))::bigint AS n
   FROM ( SELECT tally.name,
            tally.counter,
            tally.n
           FROM released_site.tally
        UNION ALL
         SELECT tally_change.name,
            tally_change.counter,
            tally_change.n
           FROM released_site.tally_change) parts
  GROUP BY parts.name, parts.counter;
CREATE TABLE released_site.upload (
    id uuid NOT NULL,
    submission_id uuid NOT NULL,
    "position" integer NOT NULL,
    sealed bytea NOT NULL
);
ALTER TABLE ONLY released_site.upload ALTER COLUMN sealed SET STORAGE EXTERNAL;
CREATE TABLE released_site.wrapped_key (
    fingerprint bytea NOT NULL,
    wrapped bytea NOT NULL
);
INSERT INTO released_site.alert VALUES ('dead_letters', 'crm', 'crm has new dead letters, 1 in all. See `forebay dead crm`.', 'on-call', '2027-01-02 14:54:50.905376+00', NULL);
INSERT INTO released_site.alert VALUES ('dead_letters', 'hook', 'hook has new dead letters, 2 in all. See `forebay dead hook`.', 'on-call', '2027-01-02 14:54:50.905376+00', NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-5e53-7326-aa35-013ba385c351', 6738174026589180945, 'done', '2027-01-02 14:54:46.050587+00', 2, 200, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-5f35-7306-a562-27059a05c002', 8488616214792630529, 'done', '2027-01-02 14:54:46.097628+00', 1, 200, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-5f85-7160-aa65-f917a2ad02e8', 708464066297385158, 'rejected', '2027-01-02 14:54:46.161662+00', 1, 400, 'HTTP 400');
INSERT INTO released_site.attempt VALUES ('01a2d6e5-5fc4-7f4f-a9da-6f2f2e68e4eb', 7173451264872789454, 'unclear', '2027-01-02 14:54:46.224188+00', 1, NULL, 'ClientOSError');
INSERT INTO released_site.attempt VALUES ('01a2d6e5-6009-7590-a0b4-c0cd8cdd5f1c', 3502606258455039204, 'done', '2027-01-02 14:54:46.293805+00', 2, 200, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-6047-74ce-a81a-2692737be268', 6095044943436373546, 'done', '2027-01-02 14:54:46.399133+00', 9, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-6047-74e3-aa77-c8c2d8bf6f25', 4172947821235759316, 'done', '2027-01-02 14:54:46.403647+00', 5, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-608a-75c6-a726-be09a865b741', 4280703253777779542, 'done', '2027-01-02 14:54:46.430814+00', 1, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-608a-75b5-a63c-5b70c4593057', 582287191474209355, 'done', '2027-01-02 14:54:46.471672+00', 6, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-6100-72fa-aabe-cc3783d5c64a', 931090064200584433, 'done', '2027-01-02 14:54:46.543402+00', 1, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-6100-72d7-af51-032b6420fa32', 7753074640852370343, 'done', '2027-01-02 14:54:46.670582+00', 3, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-61a9-781f-adbf-2ec5b5758a58', 2785023113620041962, 'done', '2027-01-02 14:54:46.712066+00', 1, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-61a9-780a-a7cd-c93fa5c7137b', 5959374746964663506, 'done', '2027-01-02 14:54:46.869664+00', 3, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2d6e5-64d0-7681-af71-f17f06cdc278', 6927217249065417900, 'done', '2027-01-02 14:54:47.642114+00', 3, NULL, 'opt-out');
INSERT INTO released_site.attempt VALUES ('01a2d6e5-64d0-769b-a6aa-b5b19e5b4415', 6849194928428608598, 'done', '2027-01-02 14:54:47.644396+00', 4, NULL, 'opt-out');
INSERT INTO released_site.attempt VALUES ('01a2d6e5-69f4-7462-a7c8-35e15a03f3ea', 8887874769516527737, 'rejected', '2027-01-02 14:54:48.870115+00', 4, 400, 'HTTP 400');
INSERT INTO released_site.attempt VALUES ('01a2d6e5-69f4-748b-a516-ba8b2b8c790b', 8216284268989216162, 'done', '2027-01-02 14:54:48.874221+00', 6, NULL, 'opt-out');
INSERT INTO released_site.attempt VALUES ('01a2d6e5-6cc2-7b41-a960-a62481444d53', 6181717291559647010, 'failed', '2027-01-02 14:54:49.547044+00', 1, 503, 'HTTP 503');
INSERT INTO released_site.audit VALUES ('2027-01-02 14:54:53.48943+00', 'user on host', 'exported a person', '1 submission');
INSERT INTO released_site.audit VALUES ('2027-01-02 14:54:53.962246+00', 'user on host', 'exported a person', '3 submissions');
INSERT INTO released_site.audit VALUES ('2027-01-02 14:54:54.427031+00', 'user on host', 'exported a person', '2 submissions');
INSERT INTO released_site.audit VALUES ('2027-01-02 14:54:54.919942+00', 'user on host', 'exported a person', '2 submissions');
INSERT INTO released_site.batch VALUES ('01a2d6e5-6007-797e-a2bb-3699f6b7ab6e', 'contact', '2027-01-02 14:54:46.279754+00', '\xa0d03395bf298e6203906b26c57b0c3d7f237e16', '\x2729a924d175f84288eb97a9a91bd28653d4df33');
INSERT INTO released_site.batch VALUES ('01a2d6e5-7993-7b15-ac83-114b5b72d65b', 'contact', '2027-01-02 14:54:52.819839+00', NULL, NULL);
INSERT INTO released_site.chore VALUES ('retention', '2027-01-02 14:54:45.794117+00');
INSERT INTO released_site.chore VALUES ('erasures', '2027-01-02 14:54:50.812473+00');
INSERT INTO released_site.chore VALUES ('alerts', '2027-01-02 14:54:50.895578+00');
INSERT INTO released_site.consent_log VALUES ('\x43e28878660baa0c9ae2d911e27ac2c14f496f72', '2027-01-02 14:54:46.343617+00', 'consent', 'newsletter', '01a2d6e5-6047-73a3-ac4f-19f5e6e21555', 'signup', 'news');
INSERT INTO released_site.consent_log VALUES ('\xb0a62f62b98cd73f6f37cb1cf30c399f33a2b00b', '2027-01-02 14:54:46.410628+00', 'consent', 'newsletter', '01a2d6e5-608a-74a9-ab3a-cd3e21479b1f', 'signup', 'news');
INSERT INTO released_site.consent_log VALUES ('\x914426b100b29d1df3fc0e4e9f1427a12c29a342', '2027-01-02 14:54:46.528518+00', 'consent', 'newsletter', '01a2d6e5-6100-7194-a59c-4495a5cb2b45', 'signup', 'news');
INSERT INTO released_site.consent_log VALUES ('\x1841983e8c101cd41c3deea2967d7b200d4228f8', '2027-01-02 14:54:46.697856+00', 'consent', 'newsletter', '01a2d6e5-61a9-76d1-a9f5-791fcab50087', 'signup', 'news');
INSERT INTO released_site.consent_log VALUES ('\xb0a62f62b98cd73f6f37cb1cf30c399f33a2b00b', '2027-01-02 14:54:47.498029+00', 'opt_out', 'the command line', NULL, NULL, NULL);
INSERT INTO released_site.consent_log VALUES ('\x914426b100b29d1df3fc0e4e9f1427a12c29a342', '2027-01-02 14:54:48.813458+00', 'opt_out', 'the command line', NULL, NULL, NULL);
INSERT INTO released_site.consent_log VALUES ('\x1841983e8c101cd41c3deea2967d7b200d4228f8', '2027-01-02 14:54:52.761911+00', 'opt_out', 'the command line', NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-5e53-7326-aa35-013ba385c351', '01a2d6e5-5e53-71e1-a487-99f38c090d9d', 'hook', 'delivered', 'live', 2, 1, '2027-01-02 14:54:45.87353+00', '2027-01-02 14:54:46.050587+00', false, '2027-01-02 14:54:46.050587+00', 6738174026589180945, NULL, NULL, '2027-01-02 14:54:46.050587+00', NULL, '\x0190fe0d1d4c6ed9cd74f49b7b9233ae5989a032db7f60adf590f84f3395a4bc34d4');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-5f35-7306-a562-27059a05c002', '01a2d6e5-5f35-7223-a0f3-34fa1672b2c0', 'hook', 'delivered', 'live', 2, 1, '2027-01-02 14:54:46.083631+00', '2027-01-02 14:54:46.097628+00', false, '2027-01-02 14:54:46.097628+00', 8488616214792630529, NULL, NULL, '2027-01-02 14:54:46.097628+00', NULL, '\x01aea930932f584c4636a1242e68880747256e1bd1686f89ca9c00dfc34b517378dd');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-5f85-7160-aa65-f917a2ad02e8', '01a2d6e5-5f84-7fc3-ab1b-7c464c6d789b', 'hook', 'dead', 'live', 2, 1, '2027-01-02 14:54:46.14938+00', '2027-01-02 14:54:46.161662+00', false, '2027-01-02 14:54:46.161662+00', 708464066297385158, NULL, NULL, '2027-01-02 14:54:46.161662+00', 'rejected', NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-5fc4-7f4f-a9da-6f2f2e68e4eb', '01a2d6e5-5fc4-7e02-ab1b-4ca0dbd7f116', 'hook', 'dead', 'live', 2, 1, '2027-01-02 14:54:46.213368+00', '2027-01-02 14:54:46.224188+00', false, '2027-01-02 14:54:46.224188+00', 7173451264872789454, NULL, '2027-01-02 14:54:46.224188+00', '2027-01-02 14:54:46.224188+00', 'unclear', NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-6009-7590-a0b4-c0cd8cdd5f1c', '01a2d6e5-6009-7428-abb0-159f12b9e570', 'hook', 'delivered', 'bulk', 2, 1, '2027-01-02 14:54:46.281616+00', '2027-01-02 14:54:46.293805+00', false, '2027-01-02 14:54:46.293805+00', 3502606258455039204, NULL, NULL, '2027-01-02 14:54:46.293805+00', NULL, '\x01c8b6c3413604ecd762fb878f9ee69849e42ff345efd544045202ae46aa7f9c6087');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-6047-74ce-a81a-2692737be268', '01a2d6e5-6047-73a3-ac4f-19f5e6e21555', 'crm', 'delivered', 'live', 2, 1, '2027-01-02 14:54:46.343617+00', '2027-01-02 14:54:46.399133+00', false, '2027-01-02 14:54:46.399133+00', 6095044943436373546, NULL, NULL, '2027-01-02 14:54:46.399133+00', NULL, '\x0195d6c216e5c79be166fe219d0c4a075c8baba4c04c91defe063aeaed7b4577');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-6047-74e3-aa77-c8c2d8bf6f25', '01a2d6e5-6047-73a3-ac4f-19f5e6e21555', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-02 14:54:46.343617+00', '2027-01-02 14:54:46.403647+00', false, '2027-01-02 14:54:46.403647+00', 4172947821235759316, NULL, NULL, '2027-01-02 14:54:46.403647+00', NULL, '\x01e6510835609ca5f1dd07e697fecb589bb2dbed64a41b3af19de6f76171ee027054604bdf029a7b3d99b0937582cb9bb85864d9ba517f5d4284c3d702');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-608a-75c6-a726-be09a865b741', '01a2d6e5-608a-74a9-ab3a-cd3e21479b1f', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-02 14:54:46.410628+00', '2027-01-02 14:54:46.430814+00', false, '2027-01-02 14:54:46.430814+00', 4280703253777779542, NULL, NULL, '2027-01-02 14:54:46.430814+00', NULL, '\x014a165a42a26f599bfca5c721d1e725082a1f57de4267aebca0d9f77954f6ac6a14a4b19b749b2e5e76906e49e9163116571655499e9c2c8831a3e887');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-608a-75b5-a63c-5b70c4593057', '01a2d6e5-608a-74a9-ab3a-cd3e21479b1f', 'crm', 'delivered', 'live', 2, 1, '2027-01-02 14:54:46.410628+00', '2027-01-02 14:54:46.471672+00', false, '2027-01-02 14:54:46.471672+00', 582287191474209355, NULL, NULL, '2027-01-02 14:54:46.471672+00', NULL, '\x0158710992d1fb43004c83403ce9982450290cf6bcf56a035be7e096a15dbf1a');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-6100-72fa-aabe-cc3783d5c64a', '01a2d6e5-6100-7194-a59c-4495a5cb2b45', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-02 14:54:46.528518+00', '2027-01-02 14:54:46.543402+00', false, '2027-01-02 14:54:46.543402+00', 931090064200584433, NULL, NULL, '2027-01-02 14:54:46.543402+00', NULL, '\x015cccee4c3e035063641ed6511ac0dc1125f0fd02b345b9a005da7b597d9445e3071cec04e08e1d4828588b36cf78e4d088582740c7f543722c8f22c6');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-6100-72d7-af51-032b6420fa32', '01a2d6e5-6100-7194-a59c-4495a5cb2b45', 'crm', 'delivered', 'live', 2, 1, '2027-01-02 14:54:46.528518+00', '2027-01-02 14:54:46.670582+00', false, '2027-01-02 14:54:46.670582+00', 7753074640852370343, NULL, NULL, '2027-01-02 14:54:46.670582+00', NULL, '\x018089b59be437cd6a0467b69f80d928dbbae9c9667a0f5a1c2422fd343759bb');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-61a9-781f-adbf-2ec5b5758a58', '01a2d6e5-61a9-76d1-a9f5-791fcab50087', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-02 14:54:46.697856+00', '2027-01-02 14:54:46.712066+00', false, '2027-01-02 14:54:46.712066+00', 2785023113620041962, NULL, NULL, '2027-01-02 14:54:46.712066+00', NULL, '\x01cc771c78aeee24fa6596da48bb58f8be401929a10c443d484e887984faa327476ee6330f3952edff33b507766cb3879d3de5e29825f8908745736541');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-61a9-780a-a7cd-c93fa5c7137b', '01a2d6e5-61a9-76d1-a9f5-791fcab50087', 'crm', 'delivered', 'live', 2, 1, '2027-01-02 14:54:46.697856+00', '2027-01-02 14:54:46.869664+00', false, '2027-01-02 14:54:46.869664+00', 5959374746964663506, NULL, NULL, '2027-01-02 14:54:46.869664+00', NULL, '\x013630ae868569d4597d5543b098879513e53c363fdd1b01f9d4a9ede74198dd');
INSERT INTO released_site.delivery VALUES ('01a2d6e5-64d0-7681-af71-f17f06cdc278', '01a2d6e5-64d0-745e-a63f-31ffb36aaf2a', 'crm', 'delivered', 'live', 2, 1, '2027-01-02 14:54:47.500703+00', '2027-01-02 14:54:47.642114+00', false, '2027-01-02 14:54:47.642114+00', 6927217249065417900, NULL, NULL, '2027-01-02 14:54:47.642114+00', NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-64d0-769b-a6aa-b5b19e5b4415', '01a2d6e5-64d0-745e-a63f-31ffb36aaf2a', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-02 14:54:47.500703+00', '2027-01-02 14:54:47.644396+00', false, '2027-01-02 14:54:47.644396+00', 6849194928428608598, NULL, NULL, '2027-01-02 14:54:47.644396+00', NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-69f4-7462-a7c8-35e15a03f3ea', '01a2d6e5-69f4-7232-a56e-be064d1d0e9c', 'crm', 'dead', 'live', 2, 1, '2027-01-02 14:54:48.816134+00', '2027-01-02 14:54:48.870115+00', false, '2027-01-02 14:54:48.870115+00', 8887874769516527737, NULL, NULL, '2027-01-02 14:54:48.870115+00', 'rejected', NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-69f4-748b-a516-ba8b2b8c790b', '01a2d6e5-69f4-7232-a56e-be064d1d0e9c', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-02 14:54:48.816134+00', '2027-01-02 14:54:48.874221+00', false, '2027-01-02 14:54:48.874221+00', 8216284268989216162, NULL, NULL, '2027-01-02 14:54:48.874221+00', NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-6cc2-7b41-a960-a62481444d53', '01a2d6e5-6cc2-7a08-a422-04f7318a364a', 'hook', 'pending', 'retry', 2, 1, '2027-01-02 14:54:49.539153+00', '2027-01-02 14:54:51.291266+00', true, '2027-01-02 14:54:51.360347+00', 6181717291559647010, NULL, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-795e-71ad-ab8a-796a4fbd7fe0', '01a2d6e5-795e-7099-ac01-59aff5df9af9', 'crm', 'pending', 'live', 1, 0, '2027-01-02 14:54:52.763688+00', '2027-01-02 14:54:52.763688+00', true, '2027-01-02 14:54:52.797601+00', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-795e-71c2-a831-ea5ad728d697', '01a2d6e5-795e-7099-ac01-59aff5df9af9', 'newsletter', 'pending', 'live', 1, 0, '2027-01-02 14:54:52.763688+00', '2027-01-02 14:54:52.763688+00', true, '2027-01-02 14:54:52.797601+00', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-7982-7a6f-af00-dc798b8dec4c', '01a2d6e5-7982-77c3-aeb8-34fd18bd76ed', 'hook', 'pending', 'live', 1, 0, '2027-01-02 14:54:52.803375+00', '2027-01-02 14:54:52.803375+00', true, '2027-01-02 14:54:52.804494+00', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-7987-745c-a17c-f3837d6b4492', '01a2d6e5-7987-7384-ad0f-35090cbffeea', 'hook', 'pending', 'live', 1, 0, '2027-01-02 14:54:52.81095+00', '2027-01-02 14:54:52.81095+00', true, '2027-01-02 14:54:52.813172+00', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-798f-783a-a970-d9d09f403c7d', '01a2d6e5-798f-7723-a05d-9e5c12024090', 'offers', 'pending', 'live', 1, 0, '2027-01-02 14:54:52.815833+00', '2027-01-02 14:54:52.815833+00', true, '2027-01-02 14:54:52.816912+00', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-7995-7a24-a4fa-9df78d6add74', '01a2d6e5-7995-791d-afba-ec25a322f6fb', 'hook', 'pending', 'bulk', 1, 0, '2027-01-02 14:54:52.821986+00', '2027-01-02 14:54:52.821986+00', true, '2027-01-02 14:54:52.829071+00', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2d6e5-7995-7a9c-ab38-e48bf131a4a2', '01a2d6e5-7995-7a5f-a9a2-025e20f55be0', 'hook', 'pending', 'bulk', 1, 0, '2027-01-02 14:59:52.821986+00', '2027-01-02 14:59:52.821986+00', true, '2027-01-02 14:59:52.829071+00', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO released_site.lease VALUES ('acme', NULL, 1, '1970-01-01 00:00:00+00', '2027-01-02 14:54:49.545891+00', '2027-01-02 14:54:55.100695+00', true, '{}');
INSERT INTO released_site.lease VALUES ('mailchimp', NULL, 1, '1970-01-01 00:00:00+00', '2027-01-02 14:54:48.868676+00', '2027-01-02 14:54:55.100936+00', true, '{}');
INSERT INTO released_site.lease VALUES ('hubspot', NULL, 1, '1970-01-01 00:00:00+00', '2027-01-02 14:54:48.876411+00', '2027-01-02 14:54:55.111767+00', true, '{}');
INSERT INTO released_site.memo VALUES ('\x43e28878660baa0c9ae2d911e27ac2c14f496f72', 'hubspot', 3239516173349651087, '\x01f545ee2c5894a9f752a638166939369b75572d57c58742a6dd82ca4e12fd55027a8c6c0358f71663fef9f04107cef23a5d7efb0291539692cda51e564b0320e10ee2e48eb04d512d5aaefc302e766dc23bcaccd67bc871fc559d8b55506798d2887c2410dd3222bf27e82cbbe7529b7119d025ac8d936a61a08cab51f66c0800f835fa9ea6b910dbc2a909664e56d17e4ea57fe205d22f68b2081907bcfdb9fd2f00fa6daa2e7675fcdc82804ba91636c606b568fe13ce49a624a2d07fd76c658879be4bb283802f097e95a57d7839c9a2d2c1b7495850cbd4177851ffc199e76799b97aeb5b02231798ae948e19ec386a4949d2e562541a56dc49003708a8ec52');
INSERT INTO released_site.memo VALUES ('\x43e28878660baa0c9ae2d911e27ac2c14f496f72', 'mailchimp/a1b2c3d4e5', 3483583624196282458, '\x01c96ac9988bee9502933b0bc5f65a067cec252a5fe3a98e94457d2437f6afc80f1272e8dc3d52c844739ea03296c2a9fe7ae243bc5396e015a9805ff6f3d8de754a5aca572f856028ca077db61cd5fb9477f43d4940a95d32b0d6de1393c3316e8bc57c53a422ed6fe28631141c69eb00f3164b3ab6b020815f68a1286fce3c9bdd4d96007ceb133761b408002cdb8df272f908502d58a656cdb061fc482de6fbb979eb146cbc2428a3444c67af310a3cdd4e041b3bc41cfe5c2279290d42d4eb0c36a24009eee97a38760a9e840ce349fc238e1e79dd78afcecd9c000323d7bbcba7c43812d9d85831f9a82665f5eb5723b5aef2a1f60c7b5ec528371c764e89');
INSERT INTO released_site.memo VALUES ('\xb0a62f62b98cd73f6f37cb1cf30c399f33a2b00b', 'mailchimp/a1b2c3d4e5', 6013029083286556929, '\x010202fb9f530151b1932d818ea004484663606aa5c2a9dedb34f406bc08eade7992881a5c16a610b724c752b62fb1ac0d71b000f831042246acf761955f7190d7ebceaa2683d85d7d6fde5561ce26a79e1e669d69d9e84f287b51521be3466b075e2a87f532921b7c1ae9516a3b225bd592c39eae01c5454dd49160ddd69b4905800227b0c94e43b555802978b5579cc525bea1feb1d7ee455012312ad647e94d40dd532e4790411cd929b5c87f0f17fd191e6e59d7642cc838404bdb3887cf18e5c6a37bf82fe7f9ce928a1d3dbb5bfe3efa9a8d77d7e6c68f9e1264566a46437622a86f67d0748d12b98ec80039e305b65e82942be700043f126f8641c81789');
INSERT INTO released_site.memo VALUES ('\xb0a62f62b98cd73f6f37cb1cf30c399f33a2b00b', 'hubspot', 8391433325850445733, '\x01b63764a877bb1155797690bcf7a1f1f23a27457785e4eea0f7fcf12a5ad648a069346ee2895a70d8220056c97af87e1de13d16b49251ab7fd54bbbde098f62e3c414e38abe2b4bc9341db40f6ac5c051163d4b86a746bb1cdb770289fd0e831e62b95b8e2ead30f0bbd8c41b8a25cb182cfbea9ced4e201a508701bb6154afc00a7c7bcb6071ea77472f99ffc5cffac598b988df2afc41b29cd156614ba165383c3676dd886f2e74be4d989b5c81842de1d81f7c1b7ac3299af503af13121d0a32157c14ec7bdbe8084f99cdce3647e1e14b1f273f11fe3c1275a0d3cd32d6f7ed165c32c538e20d544d67a48ce8d24075c9fe76e61edfdf22f8b1e5e79f3a95b5');
INSERT INTO released_site.memo VALUES ('\x914426b100b29d1df3fc0e4e9f1427a12c29a342', 'mailchimp/a1b2c3d4e5', 3726335528260478842, '\x0112a8fa3a529f70dc1db214896cc7f7aa30ae5bfad18002d132d98001f3c0dc54ed1c70f6d040156a24f895a9bf3edcc6ae748bde1bb01723cadbb5309e261c77372057a511a83fe67abfc9f0dc03f16982f4961da8b949b34af12dc3f2ca308d2f99ec656d8211665f5ee1c5463833044f904848af2a627fc422f49e4bb77e6b02ee59fa9ca57b2c5a68c38390aaff20ac0388c71455391e8d55a2e95112e1b5bbd8d26b8f55a9fab7457847ba4fafda0c373a67c5f3115eef2ed2abc845e76c7fba4deabf691aba375ab13e25ad1d089c74056a7c37b8dbc2a9b198479a427764d42eaf7116e8d37a45095a697b91306519ff3ae8f22c644e092d87a883c9ad');
INSERT INTO released_site.memo VALUES ('\x914426b100b29d1df3fc0e4e9f1427a12c29a342', 'hubspot', 7671702784099719997, '\x01994671dd4dca4c2833aa21d59147851280beddf14293f04c890687aa814343d4602811e42dd1e8197bf3320012bf0a9c30596f81caa9e716ef19876f00d2b327071f2ba6d12cf6e282cf4cab57ded652e6dea3ab7ebf5227d532cb4f0309f3717dccb21521cb7c3989431ef09ddd7dcecbd6283b86a0d5f1740fc4abca4a886b186194e3bace0cfd8ccc54e58e2ce3dd36f3f21d5781fbf183851018e144c749fe7ae49c37d37455b3888808dc4d30ecbf8bc3ea03782c0411d337bf8bb7746e31dad81807b4eb88ae7bf4db9b0a4173b43c8a6bd22239d06fe8f7d725e4114a30be69367487d23ffe722abd3260b399e7e4a788aee07ff7be7ac860a0f40fd034');
INSERT INTO released_site.memo VALUES ('\x1841983e8c101cd41c3deea2967d7b200d4228f8', 'mailchimp/a1b2c3d4e5', 5593329740534600299, '\x01c57d0b4790a6901318cb78812a199fd4b6a79e7121bcbb171fdc3829a18857e73e4c3980477edc760bf10f910192dbca8610976e5b723d62cd9729b1c8d2d09efda739e2fd94e5244fd155d55e10ed7bd003ed151a8b53aac844080e5bfe11566f89d68823e89cca1a2d4226f1a2e9780fa641dc7d3384d97160e7b932668ed0092d91f20f316c053218c9078fa8e9cf7c68145ee2194f9d149ad15f11f36e9a5f4305405fcd4749b4b4473db74571e848518572994bd212fe5f7429b944d8d6afd17310dad7123c59232335d0631e423caeb4771976ab329e10afc996e7279b5ef8741b0fc2a161653ce4c86106480384cf8301e8e9b6a539be8891876d9411');
INSERT INTO released_site.memo VALUES ('\x1841983e8c101cd41c3deea2967d7b200d4228f8', 'hubspot', 4636091738856708615, '\x01a75eead48c580b2b1268b990673f6b1981896686cb64c3aafa121db390dd2e9e0fb08754074d38090ab81c3cbc07ebcb18a29c3184e59b59938d031b6314bde4d985f1ea1c074b0b875894dfdfd8ff0816924aac5f468426489e14d7aa58e4fb1c76ec7a9d75c2e3c461145d00783e19969391cba60fbf9a58d27cbaa6e54b070a71cba2ec0422a0451e77502b1ae9a9c5e8abed657f26f1cfec2086646e1392feee077d54dfa9a9761d33b236a71e01c8a2bb0952785f3ddf1ce81788936b9695b3752c80ef1a0b6cbe8e108cfa30091aa28fd8e5e0de04799cc9dfa419e5ce8c28334c5918f50738385cb913d3f76323352cd3e955cbdeaffeed03e9efa929');
INSERT INTO released_site.migration VALUES (1);
INSERT INTO released_site.migration VALUES (2);
INSERT INTO released_site.migration VALUES (3);
INSERT INTO released_site.migration VALUES (4);
INSERT INTO released_site.opt_out VALUES ('\xb0a62f62b98cd73f6f37cb1cf30c399f33a2b00b', NULL, '{hubspot,mailchimp/a1b2c3d4e5}', true);
INSERT INTO released_site.opt_out VALUES ('\x914426b100b29d1df3fc0e4e9f1427a12c29a342', NULL, '{mailchimp/a1b2c3d4e5}', true);
INSERT INTO released_site.opt_out VALUES ('\x1841983e8c101cd41c3deea2967d7b200d4228f8', NULL, '{}', true);
INSERT INTO released_site.quota_block VALUES ('01a2d6e5-605e-72cf-a184-998bbccc4550', 'hubspot', '2027-01-02 14:55:47.371758+00', 11);
INSERT INTO released_site.sample VALUES ('2027-01-02 14:54:45+00', 'crm', '2027-01-02 14:54:45.789643+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-02 14:54:45+00', 'hook', '2027-01-02 14:54:45.789643+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-02 14:54:45+00', 'newsletter', '2027-01-02 14:54:45.789643+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-02 14:54:45+00', 'offers', '2027-01-02 14:54:45.789643+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-02 14:54:50+00', 'crm', '2027-01-02 14:54:50.800817+00', 6, 5, 0);
INSERT INTO released_site.sample VALUES ('2027-01-02 14:54:50+00', 'hook', '2027-01-02 14:54:50.800817+00', 6, 3, 1);
INSERT INTO released_site.sample VALUES ('2027-01-02 14:54:50+00', 'newsletter', '2027-01-02 14:54:50.800817+00', 6, 6, 0);
INSERT INTO released_site.sample VALUES ('2027-01-02 14:54:50+00', 'offers', '2027-01-02 14:54:50.800817+00', 0, 0, 0);
INSERT INTO released_site.submission VALUES ('01a2d6e5-5e53-71e1-a487-99f38c090d9d', 'contact', '2027-01-02 14:54:45.87353+00', NULL, '\x36f2f1b78e99a8588807a76a0e23a9b3bdb98183', '\x74fca85826270b26124f6ca684d33a98eaac12cd', '\xd49e22c8af4bcc2ba6d09e2368495788f0e4e9a4', '\x011fd2587f89b2f2fa01c66dbdba476fc0a7245fb4c1716f184fedcb5ec325cfc6dc6852e4413db972e4f517843e5b53d12493abf538f0d8341310fddceedd7b641da4f3ffa15e1b3bc42a784bbade6850f5aaa6631634252d1adefa9f3db7c1aae0c3e10ca600a6d153507e7ec63d9be904d3625c04dabd', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-5f35-7223-a0f3-34fa1672b2c0', 'contact', '2027-01-02 14:54:46.083631+00', NULL, '\xb5cb71cf9c6a2b7b685dd9b86728160c32f5aabe', NULL, NULL, '\x01e74d174f22798e56390262d5d3cd3cf7ff5240156ad3b34e7d6caed2cbb149614e83f58f87f9b97b7907464bf07ed130ad5950b6ff5423dbabc93de692cfb03c2dd185f92a4fed6beaa21d8662d25eed3ef243484c68ad9f72f3aa0fab5a139a0115e626a578a7a9d78ae8b146749ff44fa2175b2bc6c2993279c20cc7b2447e12fb238e6c00c1dc9d409d9835ce3af4a39a6449f6d62676391df107bfc747c66dd24bb5e44cb5dc1c01d2a43b6e7f444c886a18cc166ea7ccf65b8676257560477fac7a4fe956a816a012904b7d7045c1593917e67f51a5d9fe436469a1d3bd3b429a7cf47ba49a058d86fa9b39ca8d8df3e6b520806d3c0e687e2f5ceb1936734cbf', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-5f84-7fc3-ab1b-7c464c6d789b', 'contact', '2027-01-02 14:54:46.14938+00', NULL, '\xf1ea2393cc795dde2df9de37ae8d562f2f7accbf', NULL, NULL, '\x017590dc58f5baabb9b83ccc14f649f81df4ff2e1bb3a3da30b9808349583c640c3ce0859c9db0e13abd84ccb83cf41f8aa092085835fb95025387ce1f5b2a3a63465546e6aa9584ffaaed53065d4968466dfb183a265ad16cd40079d54f442105899bf8b28ee3f64bc236e03baa84bb14230af88e', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-5fc4-7e02-ab1b-4ca0dbd7f116', 'contact', '2027-01-02 14:54:46.213368+00', NULL, '\xdcc5d489fb9dc47ad3ebb267580da4addc90f440', NULL, NULL, '\x01b905e3a93eaa169c3a9e7abbf396dc0de400a186a3ac5fd49e1024c7d4a788fb8a9d34ac48d56d5dedcb5d2e0b57b574008762ac81e681d0b55a7927f3030006589bcb37a848fd59eb262db9129819f1d0c6284496ed252f335197018a01b3ce402ecb9d3fa03636dd2147ed52f2927582', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-6002-7d49-a051-f4821adaf0d7', 'contact', '2027-01-02 14:54:46.275269+00', NULL, '\x930a0d73253a8b03234c3e696e04e6fb2a72abc8', NULL, NULL, '\x01c144eeb7c1b96d714330e28a6bda0bdde6ee7d3abb738ec5923264f95b7dc54d5b372304a683949476edfb9ff2041a527844b70a839c36263cb63b090f320202b6ce4508207440364cf6753ff599d465f5d082c72a44b08efbe09ec819ed2eefdc96a2ee3ab6b3e8799b08bcf6d0c3b68944da30cdd9c3f23b7ab05f73', 'honeypot');
INSERT INTO released_site.submission VALUES ('01a2d6e5-6009-7428-abb0-159f12b9e570', 'contact', '2027-01-02 14:54:46.281616+00', '01a2d6e5-6007-797e-a2bb-3699f6b7ab6e', '\xe849798e27dae91962da5a325b6b1f214eea68c9', '\x807fb3cf13a488bac65cc9c8acbd0aa512d68f5a', '\x2986f49fdf84a4084b549d1e8c400569175b42c2', '\x01dfe0d32db1eefdee27e706851be8d0f596f9ed100441fe77816c9a3de7a2b2b83b4b357b9f2a5715b1b00fdedda20ee281cb78828a8d45340e65f5f05185de0763f22bdffbe4a380ec12cf19b2f9bc48f66237', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-6047-73a3-ac4f-19f5e6e21555', 'signup', '2027-01-02 14:54:46.343617+00', NULL, '\x43e28878660baa0c9ae2d911e27ac2c14f496f72', NULL, NULL, '\x010b955ec348f343197b918dd9141a7189d3ff3640548c6623cb3715c28cddaaa9312ad84b0f25101f2bba598d961a6699c8beac0850bca6bff5ab5b26a1b8478a672801e22caa4f74eb5059f7dd496e661244f658368094014e0063ab7c323b02504e2eeea1275f1668f087ff11', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-608a-74a9-ab3a-cd3e21479b1f', 'signup', '2027-01-02 14:54:46.410628+00', NULL, '\xb0a62f62b98cd73f6f37cb1cf30c399f33a2b00b', NULL, NULL, '\x0179b2bb8331632869f23ddaa26e891a417be344c1adbbad29973ed16a2552c5271a60710da605fdcaccab6ac5cf2d17606abc5e32a38ae6c78bc63bb2e17f076f6217c32121627187f8e444985182927617a3bf0f37638efaa2d44902f9cef34e58f6003a13cc2b7f45ab03', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-6100-7194-a59c-4495a5cb2b45', 'signup', '2027-01-02 14:54:46.528518+00', NULL, '\x914426b100b29d1df3fc0e4e9f1427a12c29a342', NULL, NULL, '\x0179c9d83fd9471217680d1e37eabc493470892e294630818485bb827c899e6886c5fe775a624277e547ca03ddf2b8b43625c14c58ed863e8c163025271f580319209fd0cf407efe0700857eaa0e3bd4a8efc7cf9cfb708c907e1b28e1ee5935c1704181d1cd10f53d6a64ec', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-61a9-76d1-a9f5-791fcab50087', 'signup', '2027-01-02 14:54:46.697856+00', NULL, '\x1841983e8c101cd41c3deea2967d7b200d4228f8', NULL, NULL, '\x01f073a0c5691d6803ff4c049ada9bd94ca21b585c294f6868b0f680360d56298d00fdeb59ba84fa85d6c29885041c69bc5fd930b3c5ef63cc87eb7f7a3787c06b69dd5d93ad70be2f0265bbba6e7623e7494d76bcff85926205a4677cbe03f13f9bf7472de2fb4e7e6bceec', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-64d0-745e-a63f-31ffb36aaf2a', '_opt-out', '2027-01-02 14:54:47.500703+00', NULL, '\xb0a62f62b98cd73f6f37cb1cf30c399f33a2b00b', NULL, NULL, '\x01601cf02b0d0605ecbdedde0387fa0ab125bf98bdb597fb536ac054152cc13dda5e31ca4c467e709b24b2fd2e102a103d232e8be5c84f513db3006d87d354a00c96818b58e1864e2d8de41a2ef9b83c467a', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-69f4-7232-a56e-be064d1d0e9c', '_opt-out', '2027-01-02 14:54:48.816134+00', NULL, '\x914426b100b29d1df3fc0e4e9f1427a12c29a342', NULL, NULL, '\x019f6c3c42b10f72e264337dcee9e921ec09c7ccb1eadc8fadca08739935f079957fd0b1a7157f386ea8bce7ff5494297874866fa8821af8f8b075b76432073a14ea8127cc1bf7dc0c475c1b27c1cf844ed5', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-6cc2-7a08-a422-04f7318a364a', 'contact', '2027-01-02 14:54:49.539153+00', NULL, '\xaa9cdd77f2cb97a56c05da5179edced4afcb73be', NULL, NULL, '\x019578fd6bbf4f3475e087eb82b56ad5fb1dc0b144dcff8bb93c3ded16604de33270bd5b7340bfa9d51fb969f48f836f642dbe4e738fe17994388be5c4696e9d6a7668d73f3ccea97c9beaf0c4de4aeba381ecd29636e71cf0b4ceb7ffc959e2e3b0994cc6c85577a74bf9a3', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-795e-7099-ac01-59aff5df9af9', '_opt-out', '2027-01-02 14:54:52.763688+00', NULL, '\x1841983e8c101cd41c3deea2967d7b200d4228f8', NULL, NULL, '\x01c174934ac7db6abda13e8c12b65e3db52401527fec2ad82c3ecc2e541d195fe7d663a91b11ad3c276f4e838f4fe7fee232f07f9eb527c7baf6baa5f4b92a8e4e28cd76b2ae8dcfad2fbda95d0c82f17e45', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-7982-77c3-aeb8-34fd18bd76ed', 'contact', '2027-01-02 14:54:52.803375+00', NULL, '\xedf26e119d25138c266f7e63a4306b1111c3b652', NULL, NULL, '\x01f8dda95fc4429773aba910a846bfe05a7d30094939c62d24809edd3ca872e81eb8d17cefe5434da4c6bdb98dff6ee290f6743042d4da5f3da50b94ea727bc9b18ff932392bdc024895c41ec12d8fcc359369c8c88866815ef6466f140eabbf37a86a95c16e045705', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-7987-7384-ad0f-35090cbffeea', 'contact', '2027-01-02 14:54:52.81095+00', NULL, '\x6d5ccc2ad935cbabb494298b6e0387e810153c63', NULL, NULL, '\x011bb6b30535911f1a4c4a37a40a6c70cce2b279ee1873eea978c5155f8c199a0b9bd4ddf1c7d24780a10703f52773979efd608c3268eeb9a674ca158502e43ff5ef4f11ec87ff0aa791cfa86a388d0ac84fefd365a6de44d10c6147755a83d2f5d2011230a419a0befde1996b8904c728ac822df9771fcdca78f311ae83a5d5069c2a0bc6cd5f6d7fed67b9cc4ddc58715a9f02b8383e80409d74c72b8afd4bead3bb5e94343e9d951fafbaadb092de261304be709fc17a9e2b2acdb936c9c3b85d919a45ef9ea493ff0f9205f25262dbae1505cc805c161cc8b0609bd2352178f4945903eaf54b469eb91371e59a0dbcd1733379e2bae90a4314773af5a0e6b50178b35e0c3e', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-798f-7723-a05d-9e5c12024090', 'offer', '2027-01-02 14:54:52.815833+00', NULL, '\xb0a62f62b98cd73f6f37cb1cf30c399f33a2b00b', NULL, NULL, '\x0112fc4dd5ee4feb656fb4cfd471e8168464d111144a53ce80dd7db7dcb44eadd6fb2f22db7ee2ddf7d3644bfb1e919afe6ddab7dc08803ba440e723ecdac795b4750e377a906261129af06059ac3c38e5d4', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-7995-791d-afba-ec25a322f6fb', 'contact', '2027-01-02 14:54:52.821986+00', '01a2d6e5-7993-7b15-ac83-114b5b72d65b', '\x3f609a46b49f7bb3ecce05838c40375a3868681b', NULL, NULL, '\x0125ad067ec368de05c6bb11cc8f50a9e3ebaf206463b063b5db481b7f735880b7c4cf9e0a2b9bbbae849582cb72f459a777fedcbdf0a604652bcab383be54fb9abe26507b8d9fffd2eaf598fa555aadcd217e416a2bd8149a89c41b2fb49f76d0db3080713858e649', NULL);
INSERT INTO released_site.submission VALUES ('01a2d6e5-7995-7a5f-a9a2-025e20f55be0', 'contact', '2027-01-02 14:54:52.821986+00', '01a2d6e5-7993-7b15-ac83-114b5b72d65b', '\x6fffd557f66b406b1b87349a1215fe6d71fbe784', NULL, NULL, '\x016eac3a769e5672b235bc17367f9a49f80cb5ea1bd20cb4c5fede0ae82cc369b27adcfe432b1ec2e01845639e2a1fae651b3a18a579d6aa71e1102fc178880879ef01db9617de564aaa889f4ec1307f8bbf2cb7adb7157d1f785d1f29303d07402d77c2b7a061f015c651f759b64ec4c9c8', NULL);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:45.87353+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:45.87353+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.039751+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.039751+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.050587+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.050587+00', 'hook', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.083631+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.083631+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.095198+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.095198+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.097628+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.097628+00', 'hook', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.14938+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.14938+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.15843+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.15843+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.161662+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.161662+00', 'hook', 'dead', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.213368+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.213368+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.221277+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.221277+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.224188+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.224188+00', 'hook', 'dead', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.275269+00', 'contact', 'quarantined', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.275269+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.281616+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.281616+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.290317+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.290317+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.293805+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.293805+00', 'hook', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.343617+00', 'signup', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.343617+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.343617+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.357643+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.357643+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.360753+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.360753+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.399133+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.399133+00', 'crm', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.403647+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.403647+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.410628+00', 'signup', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.410628+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.410628+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.417261+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.417261+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.418907+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.418907+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.430814+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.430814+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.471672+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.471672+00', 'crm', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.528518+00', 'signup', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.528518+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.528518+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.535109+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.535109+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.53652+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.53652+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.543402+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.543402+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.670582+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.670582+00', 'crm', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.697856+00', 'signup', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.697856+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.697856+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.705471+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.705471+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.705471+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.705471+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.712066+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.712066+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.869664+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:46.869664+00', 'crm', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.500703+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.500703+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.500703+00', '_opt-out', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.62002+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.62002+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.622262+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.622262+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.642114+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.642114+00', 'crm', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.644396+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:47.644396+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.816134+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.816134+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.816134+00', '_opt-out', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.85947+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.85947+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.85947+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.85947+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.870115+00', 'crm', 'dead', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.870115+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.874221+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:48.874221+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:49.539153+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:49.539153+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:49.543819+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:49.543819+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:49.547044+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:49.547044+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.763688+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.763688+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.763688+00', '_opt-out', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.803375+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.803375+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.81095+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.81095+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.815833+00', 'offer', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.815833+00', 'offers', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.821986+00', 'contact', 'received', 2);
INSERT INTO released_site.tally_change VALUES ('2027-01-02 14:54:52.821986+00', 'hook', 'pending', 2);
INSERT INTO released_site.upload VALUES ('01a2d6e5-5f34-7f30-a5ad-7c18f9621518', '01a2d6e5-5f35-7223-a0f3-34fa1672b2c0', 0, '\x0144dd79bd35fc61f6bd24b7772ade80ca5ddcede46401542bee6246649da9f272b26891dad7a230c89604795c94bb3b41108754fb9f9070836949c9f5b6d5cd8234107c1c59c3b9f0e90f930b8fe16954dc70efb4e0ada2e3bc8af0f0');
INSERT INTO released_site.upload VALUES ('01a2d6e5-7987-70ef-af0e-c88b0367c5cf', '01a2d6e5-7987-7384-ad0f-35090cbffeea', 0, '\x01a46e4c48c0fc1297588d92b95878f364f22603e9b9143451b12cecb18cbe972e05ea614381434a491c2765a0786e9da1ad97ea6da66ec0a9a74d25fdbf4f22892863ab7951c3c6d89fb05b44755216470355da8f5b408611ef77b24d');
INSERT INTO released_site.wrapped_key VALUES ('\x0474135d216467dc3144c310de7394904f7437a6', '\x01e38e51a07419cf7fef6afde8d46b32052ef2d38219e4a3978612b92378a6bd14c4da7b3271afdd61a871bd85be4ac314d44400b6be434fbaa76229cb5f763a8dbab036894a0b00ad55e383859d13dbc7e7db38c0c9be7a191002b612');
INSERT INTO released_site.wrapped_key VALUES ('\x273d425b8908055cc19daac2d8f008cc650eba23', '\x01203d7fb02f1f4f6d0747702db221d3f81140504a91d7b8e318ca6e806e0e6fccd074d96be782672a1ae045fb0dcd2a227197d416452203a8bedc96d407b44cccc3f6099fd4823c8c38f0b644a3724fbabecbe28b1c2324a7fe654b80');
SELECT pg_catalog.setval('released_site.notice_position_seq', 1, false);
ALTER TABLE ONLY released_site.alert
    ADD CONSTRAINT alert_pkey PRIMARY KEY (name, subject);
ALTER TABLE ONLY released_site.attempt
    ADD CONSTRAINT attempt_pkey PRIMARY KEY (key, claim, outcome);
ALTER TABLE ONLY released_site.batch
    ADD CONSTRAINT batch_key_hash_key UNIQUE (key_hash);
ALTER TABLE ONLY released_site.batch
    ADD CONSTRAINT batch_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.chore
    ADD CONSTRAINT chore_pkey PRIMARY KEY (name);
ALTER TABLE ONLY released_site.click
    ADD CONSTRAINT click_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY released_site.consent_log
    ADD CONSTRAINT consent_log_person_submission_id_source_key UNIQUE (person, submission_id, source);
ALTER TABLE ONLY released_site.console_session
    ADD CONSTRAINT console_session_pkey PRIMARY KEY (token_hash);
ALTER TABLE ONLY released_site.delivery
    ADD CONSTRAINT delivery_pkey PRIMARY KEY (key);
ALTER TABLE ONLY released_site.delivery
    ADD CONSTRAINT delivery_submission_id_destination_key UNIQUE (submission_id, destination);
ALTER TABLE ONLY released_site.erasure
    ADD CONSTRAINT erasure_pkey PRIMARY KEY (person);
ALTER TABLE ONLY released_site.errand
    ADD CONSTRAINT errand_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.instance
    ADD CONSTRAINT instance_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.lease
    ADD CONSTRAINT lease_pkey PRIMARY KEY (integration);
ALTER TABLE ONLY released_site.memo
    ADD CONSTRAINT memo_pkey PRIMARY KEY (person, scope);
ALTER TABLE ONLY released_site.migration
    ADD CONSTRAINT migration_pkey PRIMARY KEY (version);
ALTER TABLE ONLY released_site.notice
    ADD CONSTRAINT notice_pkey PRIMARY KEY (channel, "position");
ALTER TABLE ONLY released_site.opt_out
    ADD CONSTRAINT opt_out_pkey PRIMARY KEY (person);
ALTER TABLE ONLY released_site.quota_block
    ADD CONSTRAINT quota_block_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.sample
    ADD CONSTRAINT sample_pkey PRIMARY KEY (slot, destination);
ALTER TABLE ONLY released_site.schedule
    ADD CONSTRAINT schedule_pkey PRIMARY KEY (name);
ALTER TABLE ONLY released_site.stored_secret
    ADD CONSTRAINT stored_secret_pkey PRIMARY KEY (name_hash);
ALTER TABLE ONLY released_site.submission
    ADD CONSTRAINT submission_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.tally
    ADD CONSTRAINT tally_pkey PRIMARY KEY (name, counter);
ALTER TABLE ONLY released_site.upload
    ADD CONSTRAINT upload_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.wrapped_key
    ADD CONSTRAINT wrapped_key_pkey PRIMARY KEY (fingerprint);
CREATE INDEX audit_order ON released_site.audit USING btree (at);
CREATE INDEX delivery_claimed ON released_site.delivery USING btree (claimed_until) WHERE (state = 'sending'::released_site.delivery_state);
CREATE INDEX delivery_parked ON released_site.delivery USING btree (destination, state, finished_at) WHERE (state = ANY (ARRAY['dead'::released_site.delivery_state, 'suppressed'::released_site.delivery_state]));
CREATE INDEX delivery_published ON released_site.delivery USING btree (destination, lane, queued_at) WHERE ((state = 'pending'::released_site.delivery_state) AND published);
CREATE INDEX delivery_unpublished ON released_site.delivery USING btree (lane, queued_at) WHERE ((state = 'pending'::released_site.delivery_state) AND (NOT published));
CREATE INDEX delivery_waiting ON released_site.delivery USING btree (destination, first_due_at) WHERE (state = 'pending'::released_site.delivery_state);
CREATE INDEX errand_open ON released_site.errand USING btree (integration) WHERE (answer IS NULL);
CREATE INDEX quota_block_window ON released_site.quota_block USING btree (integration, used_by);
CREATE INDEX submission_batch ON released_site.submission USING btree (batch_id) WHERE (batch_id IS NOT NULL);
CREATE UNIQUE INDEX submission_key ON released_site.submission USING btree (key_hash) WHERE (key_hash IS NOT NULL);
CREATE INDEX submission_person ON released_site.submission USING btree (person, received_at, id) WHERE (person IS NOT NULL);
CREATE INDEX submission_quarantined ON released_site.submission USING btree (received_at) WHERE (quarantine IS NOT NULL);
CREATE INDEX upload_submission ON released_site.upload USING btree (submission_id, "position");
CREATE TRIGGER count_discarded AFTER DELETE ON released_site.submission FOR EACH ROW WHEN ((old.quarantine IS NOT NULL)) EXECUTE FUNCTION released_site.count_quarantined();
CREATE TRIGGER count_held AFTER INSERT ON released_site.submission FOR EACH ROW WHEN ((new.quarantine IS NOT NULL)) EXECUTE FUNCTION released_site.count_quarantined();
CREATE TRIGGER count_moved AFTER UPDATE ON released_site.delivery REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION released_site.count_deliveries();
CREATE TRIGGER count_new AFTER INSERT ON released_site.delivery REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION released_site.count_deliveries();
CREATE TRIGGER count_new AFTER INSERT ON released_site.submission REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION released_site.count_submissions();
CREATE TRIGGER count_released AFTER UPDATE OF quarantine ON released_site.submission FOR EACH ROW WHEN (((old.quarantine IS NULL) <> (new.quarantine IS NULL))) EXECUTE FUNCTION released_site.count_quarantined();
