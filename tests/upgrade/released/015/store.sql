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
CREATE FUNCTION released_site.count_left_out() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'released_site'
    AS $$
begin
    insert into tally_change (name, counter, n) values (new.destination, 'left_out', 1);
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
CREATE FUNCTION released_site.delete_steps() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'released_site'
    AS $$
begin
    delete from step where key = any (array(select key from old_rows));
    return null;
end $$;
CREATE FUNCTION released_site.forget_identities() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'released_site'
    AS $$
begin
    if tg_op = 'DELETE' then
        delete from identity where submission_id = any (array(select id from old_rows));
    else
        delete from identity where submission_id = new.id;
    end if;
    return null;
end $$;
CREATE FUNCTION released_site.forget_revisions() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'released_site'
    AS $$
begin
    if tg_op = 'DELETE' then
        delete from revision where submission_id = any (array(select id from old_rows));
    else
        delete from revision where submission_id = new.id;
    end if;
    return null;
end $$;
CREATE FUNCTION released_site.note_unindexed() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'released_site'
    AS $$
begin
    insert into unindexed values (new.id) on conflict do nothing;
    return null;
end $$;
CREATE FUNCTION released_site.remember_erasure() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'released_site'
    AS $$
begin
    insert into past_erasure values (new.person, new.asked_at)
    on conflict (person) do update set asked_at = greatest(past_erasure.asked_at, excluded.asked_at);
    return new;
end $$;
CREATE TABLE released_site.activity (
    name text NOT NULL,
    counter text NOT NULL,
    last_at timestamp with time zone NOT NULL,
    n bigint NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE released_site.alert (
    name text NOT NULL,
    subject text NOT NULL,
    summary text NOT NULL,
    owner text NOT NULL,
    fired_at timestamp with time zone,
    turning_since timestamp with time zone,
    began_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE released_site.attempt (
    key uuid NOT NULL,
    claim bigint NOT NULL,
    outcome text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    duration_ms integer DEFAULT 0 NOT NULL,
    status smallint,
    cause text,
    exchange bytea
);
CREATE TABLE released_site.audit (
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject text NOT NULL,
    id uuid
);
CREATE TABLE released_site.batch (
    id uuid NOT NULL,
    form text NOT NULL,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    key_hash bytea,
    data_hash bytea,
    on_finished text,
    deadline timestamp with time zone,
    is_stored boolean DEFAULT false NOT NULL,
    waiting_for uuid,
    finished_at timestamp with time zone
);
CREATE TABLE released_site.broker_prefix (
    name text NOT NULL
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
    in_spike boolean DEFAULT false NOT NULL,
    left_out jsonb,
    kept text[],
    result bytea,
    order_key bytea,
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
CREATE TABLE released_site.expiry_warning (
    place text NOT NULL,
    raised_at timestamp with time zone NOT NULL,
    sent_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE released_site.form_key_name (
    form text NOT NULL,
    key_name text NOT NULL
);
CREATE TABLE released_site.identity (
    hash bytea NOT NULL,
    submission_id uuid NOT NULL
);
CREATE TABLE released_site.instance (
    id text NOT NULL,
    version text NOT NULL,
    digests jsonb NOT NULL,
    offers jsonb NOT NULL,
    broker_ok boolean NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    crashes jsonb DEFAULT '{}'::jsonb NOT NULL,
    broker jsonb DEFAULT '{}'::jsonb NOT NULL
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
    report jsonb DEFAULT '{}'::jsonb NOT NULL,
    cooldown_s double precision,
    resumes bigint DEFAULT 0 NOT NULL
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
CREATE TABLE released_site.ordered_destination (
    name text NOT NULL,
    digest bytea NOT NULL
);
CREATE TABLE released_site.past_erasure (
    person bytea NOT NULL,
    asked_at timestamp with time zone NOT NULL
);
CREATE TABLE released_site.quota_block (
    id uuid NOT NULL,
    integration text NOT NULL,
    used_by timestamp with time zone NOT NULL,
    calls integer NOT NULL
);
CREATE TABLE released_site.reindexing (
    after uuid NOT NULL,
    until uuid NOT NULL
);
CREATE TABLE released_site.revision (
    submission_id uuid NOT NULL,
    replaced_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    actor text NOT NULL,
    payload bytea NOT NULL
);
ALTER TABLE ONLY released_site.revision ALTER COLUMN payload SET STORAGE EXTERNAL;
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
    claimed_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    requested_at timestamp with time zone,
    last_tick timestamp with time zone,
    last_batch_id uuid,
    failure text
);
CREATE TABLE released_site.spool_key (
    id text NOT NULL,
    sealed bytea NOT NULL
);
CREATE TABLE released_site.spool_piece (
    id uuid NOT NULL,
    "position" integer NOT NULL,
    pieces integer NOT NULL,
    content bytea NOT NULL,
    problem text,
    at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE ONLY released_site.spool_piece ALTER COLUMN content SET STORAGE EXTERNAL;
CREATE TABLE released_site.step (
    key uuid NOT NULL,
    name_hash bytea NOT NULL,
    sealed bytea NOT NULL
);
ALTER TABLE ONLY released_site.step ALTER COLUMN sealed SET STORAGE EXTERNAL;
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
    quarantine text,
    indexed boolean DEFAULT false NOT NULL,
    click_hash bytea
);
ALTER TABLE ONLY released_site.submission ALTER COLUMN payload SET STORAGE EXTERNAL;
CREATE TABLE released_site.submission_alias (
    id uuid NOT NULL,
    submission_id uuid NOT NULL
);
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
CREATE TABLE released_site.unindexed (
    id uuid NOT NULL
);
CREATE TABLE released_site.upload (
    id uuid NOT NULL,
    submission_id uuid NOT NULL,
    "position" integer NOT NULL,
    sealed bytea NOT NULL
);
ALTER TABLE ONLY released_site.upload ALTER COLUMN sealed SET STORAGE EXTERNAL;
CREATE TABLE released_site.worker (
    destination text NOT NULL,
    id text NOT NULL,
    epoch bigint NOT NULL
);
CREATE TABLE released_site.wrapped_key (
    fingerprint bytea NOT NULL,
    wrapped bytea NOT NULL
);
INSERT INTO released_site.activity VALUES ('helpdesk', 'delivered', '1970-01-01 00:00:00+00', 2);
INSERT INTO released_site.alert VALUES ('no_worker', 'invoice', 'invoice has no worker. 1 job is waiting, at no cost. Start one with `forebay work`.', 'on-call', NULL, '2027-01-04 20:23:13.626199+00', '2027-01-04 20:23:13.626199+00');
INSERT INTO released_site.alert VALUES ('dead_letters', 'crm', 'crm has new dead letters, 1 in all. See `forebay dead crm`.', 'on-call', '2027-01-04 20:23:00.658813+00', NULL, '2027-01-04 20:23:00.658813+00');
INSERT INTO released_site.alert VALUES ('dead_letters', 'hook', 'hook has new dead letters, 2 in all. See `forebay dead hook`.', 'on-call', '2027-01-04 20:23:00.658813+00', NULL, '2027-01-04 20:23:00.658813+00');
INSERT INTO released_site.alert VALUES ('dead_letters', 'invoice', 'invoice has new dead letters, 1 in all. See `forebay dead invoice`.', 'on-call', '2027-01-04 20:23:08.525716+00', NULL, '2027-01-04 20:23:08.525716+00');
INSERT INTO released_site.alert VALUES ('dead_letters', 'orders', 'orders has new dead letters, 1 in all. See `forebay dead orders`.', 'on-call', '2027-01-04 20:23:08.525716+00', NULL, '2027-01-04 20:23:08.525716+00');
INSERT INTO released_site.alert VALUES ('dead_letters', 'person', 'person has new dead letters, 1 in all. See `forebay dead person`.', 'on-call', '2027-01-04 20:23:08.525716+00', NULL, '2027-01-04 20:23:08.525716+00');
INSERT INTO released_site.attempt VALUES ('01a2e25e-871b-7332-a8d2-1db389b37aac', 4538224946682114295, 'done', '2027-01-04 20:22:55.790961+00', 2, 200, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-8837-7159-afbf-eca7a82b10d9', 5077570228452073766, 'done', '2027-01-04 20:22:55.813879+00', 1, 200, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-8879-7a59-a553-2825fc877997', 5254513856354481540, 'rejected', '2027-01-04 20:22:55.876934+00', 1, 400, 'HTTP 400', '\x01f978fc14f81d36a84d38aaa3a1d15bdc737b1c1144a662c73919d65c19e0fac0957dd414ac22fc32f8480b4f36055d917db521e641152218856b05bee85fa9e07bbd00d9e4251f71525272e144ea1f7cdbef1ab53d53c3fe364439fb6b596ce3524da69aaff5d141bb17b404d2c3f704491d948eafebc59d9434f4d9e41698c1d88a5f33744a1309fb8bbaab94e744fbb688e0334fac73a86ccbae3bb0d87ce0124e5c95793ab10bff096cbd81f16853e5af269da13b1b032606dc45e3683fbf64fd0e9281d40e2fa987e99dd4431e28234c7d06faea3bed92e16a8abe64504d760f0312b5712474815288d220fa5a3274686968c1c180210df3dbf09f4abc9124f2ca0fcceef4571518261bff267abdb21e5c165293870fc983db3e65442dc7356337929c1344d7530b21f32a5f96f0b68dba80a355d2864f0c747e197dc52ae34740059fd61295c5432a430f49ea3fe65390a339189c2b255e6692a94ab622e9e4f8a2aa1cbe0e7fcc9b7895a706cf1cad42865b06e7473ff17dc9a4d0bc531570d0ea1ab47c9718ec65aa76476dd9076e117aeaa74f856d85d06b78a9d7117da4796bbf696f7a6e35ab8ca80d6300a9710c6c6192c1171acb30ae5493438f73731fcccc033762f6996eef2730e2d166593863ca52a96c7429646dd8d2d61c18f361b90d620512c7d64f024bc77fb37b387acc177a88273ed241a96dfa5fb274ab6d00f7e9e914b1b4a6c4e05d70314e8fc807ed');
INSERT INTO released_site.attempt VALUES ('01a2e25e-88b8-7b53-a3cd-d303a50ccc66', 8886553393915642897, 'unclear', '2027-01-04 20:22:55.933888+00', 1, NULL, 'ClientOSError', '\x01f22ad3c921c63ba980f2f088e8da6bf5156d00b73789aadb9827819c671d0b64c8f23c3d829f3b5d96e4b007d896f5f18b36c2b3dbd5f04592523d0ca3578c0b8a8da3559936d4fab577229d5dc1eece5a6914ded7d898f4d461d9133657ef1db07707b97c763d8cd1640f7166a5a7f97078dbafec768dc3e156311d6a80aa438cf1bf6e294d7f7601e98c2501245b098a35d3a9eca804ea08390f8ab5a246bdc12ab7e5955896428b438a0e258b2c7cd95caf1a35f8f7c3a757196caa028ef4552af5c78c36044e304d50931c8173e1e943c86b53f61e97507ef99e0f886fa4554736d8329b2d4ba8eea7fa3ece90d8bc281f5cf9461bde91011ee4afd80871b31f83c97fc78101900ff778fcd50f0d31f4e73948100ce80a151be4fe3b78d93478e866c2175049666982af7a065428516485550b048296f072ad8926483cbbcf831d502e80c6849660d5a23e7d6cb23e27a104cf6fc0abfd8af310c984db6729f038f68e5b3f1ec09930575697003a92d66cc5b1cf45c845fcce00414a4a37deada4700afb0d1fe94a6903de8b4fd963');
INSERT INTO released_site.attempt VALUES ('01a2e25e-88f6-7a71-a445-b6e35d72e47a', 6068296909035512152, 'done', '2027-01-04 20:22:55.997932+00', 1, 200, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-892e-7a46-a591-18ddec17a302', 5379507668854456314, 'done', '2027-01-04 20:22:56.091083+00', 4, NULL, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-892e-7a3d-a6b7-8adf6e57f60e', 948104006112837989, 'done', '2027-01-04 20:22:56.093194+00', 8, NULL, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-896d-7eb2-add9-892a2a06a2d4', 6950946013284029399, 'done', '2027-01-04 20:22:56.141264+00', 1, NULL, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-896d-7ea9-ac56-ddc0fbf65f31', 5133497501310050617, 'done', '2027-01-04 20:22:56.276212+00', 2, NULL, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-8a23-746d-a7cd-4e2b39be500b', 4184319870325281582, 'done', '2027-01-04 20:22:56.304201+00', 1, NULL, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-8a23-7464-a52d-271c1a1f44e3', 5629666782695322464, 'done', '2027-01-04 20:22:56.4781+00', 4, NULL, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-8b06-7980-a4ae-175c15c6704b', 2117207283212709963, 'done', '2027-01-04 20:22:56.550233+00', 5, NULL, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-8b06-7977-a3df-cebbfe0dce40', 6528494271816600321, 'done', '2027-01-04 20:22:56.683118+00', 6, NULL, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-8d53-71a2-a076-d79591d51ca1', 8866623148262918980, 'done', '2027-01-04 20:22:57.178317+00', 3, NULL, 'opt-out', NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-8d53-71ae-a80f-7fc9a1972380', 3818001028406085968, 'done', '2027-01-04 20:22:57.184273+00', 3, NULL, 'opt-out', NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-8fd4-72a4-a1a9-068f6eb15ad0', 2485514048941122083, 'rejected', '2027-01-04 20:22:57.802916+00', 4, 400, 'HTTP 400', '\x01cf2dca686d0d646a64edf4c2a8648ab2eb47cc9325c966234d87147e7e9bbef58de9cef11670838ca5a045dc04f8d98e9a95722684fe91fefe20ecbc2950003ef9ffc51cc008df74c00b36a34c7895d8c436464fec18684a47e41d7a4a3fbd1103a4167063aadedd69e6e7288a74f5c1287f5c1a49abdd0a3fe5385f6d1bf688f15cb07eed64a5c4f7340ed4f3b88fab68f4c7b515feabea0c838f04253282af3cd7e139aa0e4a30e0bdeb22142ab4272dceaffc4211128357af21ba0b0c87257863722f4ad7143962dbd20c66954b48f8f064ca9210690dd7689ab68c573eaaf5eed3716347779271cded12766ac383aa283d90ae83d93f3907a08872050c3529d93cd40a395a1cadb0bab14726b022b488a7b891eb343c5e90d72e7b66f9370015b17962a39aeb525b997357c378c1e5e70e7966b8f7a2450926bcbb2d5a7324f9e2539c81dffcda1304a9747ab32a4418754c602bdb1e0d9b32884b499871cc2e79a4daa6464b0a054a989a8d26dbeab104cc333c11a114d1ad11ade949210edbf46127fd635a24e7ee664ca14e73b5cc535aca9cd502afda65164e970394cbefda58769e6e4986b324a5b98a604a660d6769ccfe369e8a2cf5d9a5cfa2a0373ea8fe879bff4b7462c181f4735f868d8f6c5f76d39db64e517f2dca0e9cb9bf631f5f102b9dfa9f85667a51e301fe6016306180bacec7b7e1e82bbbfba0bdb0d05c3df64aba0fd3ecca2fa4cc154507c1b0543d');
INSERT INTO released_site.attempt VALUES ('01a2e25e-8fd4-72b1-a95a-92307f189b46', 6676667749270873793, 'done', '2027-01-04 20:22:57.811297+00', 6, NULL, 'opt-out', NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-9125-7b55-a808-406489e9a3a7', 3948229435937711537, 'failed', '2027-01-04 20:22:58.092739+00', 1, 503, 'HTTP 503', '\x0121aef5c96aa3b4e24b650ae3b36cf8d3edc298dbe440b7ef016d78399d47ff7e3cf39c83be114352d7a64bf50d13022f7e34687107a66508a7e1092bc86d1b402297053c6f4e0d9f944a22c1bfdbfafafca084a6321c07cc513453ab42d2b8ee5b93b7ad9a6fc34d69c5823a5efc9bcc74fafcf7099e46ecea1a53fb41c444e099bca35085c8bab4c0e2a73f7294b906751d8a698ea4b0226204f3b1a368823a97c9809918db09c7032a20fa0bb8b2710da7ee8d77befbe7de3979eab939d7e76bb89d152379a1b126b7dd45a385593e6081c757556fcd0ac9434c3f60f6ca066944112b30dedc74e8675ecde53ecbe01a865ef60ea723ec19496187da9c623aa9c410ad7d9d78ea3d786a43068293cf946edbd1480d3fab83dabf4ea60aa50e5e1825c8df2e373d8f2d238838145b7a2fa71fe756df6f679745c09a497d1841b3eba9741fca6ad4283fdf709dfb364d65191a64634e07067d8fe3d70eacfed38e942ec8b09d5bc531128373ef50f19a2e6d7d183c1fa3e5d41001776bfdf6a340a27aec1259b35ae9b99f3145353cd7ab071703d074e6732802944c60323a94db1083d7f67f91fcc310132d07e21bc65fa1c3b4bf2d84e05c2e8483aaae854ae1a73db4196fec6df56d009a0b37498ec42ed0f270715917faa2b8990643e8d08fa4fd09a07969f2f1846700279f6d333e0e3565535966e9e71454388b6ede200f0d1f5fc4c45d443c2e8211947a5e');
INSERT INTO released_site.attempt VALUES ('01a2e25e-a64d-7969-a593-3fc6ebacd7bb', 6866453310732669894, 'rejected', '2027-01-04 20:23:03.701327+00', 14, 422, 'HTTP 422', '\x0177d1c7af15030366d9a0f3a205059bfffe669fe86f301ac24c78b35af1b15a7e7ad3cdc35dd2c5d17322e41bebe97de95e933a443589494f5bd8b5743eb6ecab3116cba409c0ce7dcf6b5fca53b14aa47624e859300af228a39b5dbb33366bcf480a863466791ec4528ac55e8c281bf6246ba67288d8489e7fd680785984fb4ba883d9e420eacd3b89c73003eb8f71131a14bbdd8079bbe7d09cbdd6bbae9b672b8b9b8b882b760f0e90e420b724a7bafcffae8d153d6e532bbeab843211b97153b72259440f2c320a9329ff8243d40ba1fe3c4114010eea56706c1e3136ea644365c60f98fc03e0ce2b82a4727db706e5c4c43623baef53b542db6eb0d19529a3ec0dcfe4c3d2b1056f4c0277f7d3942330a2008e405386256211084133fc6ae5af140f223e9f2efcbc235083e0286953241e00cacb2cfb820b12b3f68f32a7d17e7e703aeda16f26c88f0acead58650fdcca8a0612738a42ff6b7e57a4c6c499d48c8a2512e4de7509293f786311c5116b81bf51a2fb513ffbcf882dcea2a8298c3329c231a80d6c72c759ce983744090b187a1eb0b48991dc66eb0de89696220eee8a40590d4f1c0d387be343cfe4b57e780fe93b6ac4ca022ac7d80441ee2e6b41ee1d0fa342ac124b1acd04e6c2f8b614bc6ceea06dade1c8f07404971077275379e30df0b233124d70a523e3078ee6e575cd86cc9a7e2810755c0753ea621f8d9fcca475017e951eed3f6104c70db56bc99e323cc41d36c7854f91dec659d18ac9296b71395bbe8f01f8e7ab4f098d15de');
INSERT INTO released_site.attempt VALUES ('01a2e25e-a728-7e30-a399-aa0a876ad91a', 7072456612308756561, 'done', '2027-01-04 20:23:03.741308+00', 11, 200, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-a76c-7cec-a986-159b30cf669b', 8797982996077926325, 'done', '2027-01-04 20:23:03.818834+00', 12, 200, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-a7a7-7fbc-ab80-b91e5aa00a01', 3491991264744198723, 'done', '2027-01-04 20:23:03.868645+00', 11, 200, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-a7e4-72df-ae1e-841422cd38d8', 2974354243000874963, 'done', '2027-01-04 20:23:03.92611+00', 11, 200, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-aa2b-70b9-a176-84001ddcc766', 8581232943264775716, 'rejected', '2027-01-04 20:23:04.847584+00', 19, NULL, 'Reject', '\x017ec8d7554aa01d632f3e6024cbc4f0d0a2635e180b6118452697001851f80bc4771ca7ab8bdf23b42f3bbe497baa02838c95d6752dadf8dc5e4241ae05fc5edf00bc9dbc0ce15dc2d7a34068245341a6fc4ffec1880b9844c6eb310f5b9301a26ad947da209675ec362830766509d258538ad846909ed67b6a5766d5ca2ae9351e636a760ca79af01621b0c1d2288024088c8587caefd5373a40f3956b9ef3b771053d76c68ed538db3169c2a88f563cea7622dfad2bd890b9eaa9726164c8879c8d2099b64d075d97836910b5ae294711b216330aa84beee9f07134c1514112efba19283b38c65a1f2156c534f14219bb578a93432914f8d5e8a720e4d0d8a2d8a3650e2f61dec723040e0606f5365acaeb81fb71a2bdfcc6395024d9b0ca55a801682b9187403e234a73e7fab7a795f0484549ef96a5a3156e88573dc68018aa061bef87c743796168aec55b37a86c6f86e21eaef314b7033adc13225f0c0aff7fd6c614a0eb1a51b21409425c44121503f7ac64f071eb29b68af28ae9e7f517b27dd89c726c10a12304c7328bb71c1b1d5f91f96e2bbaaae39292d39aa32b6ab67cc2f2144dea3766ca13356ab5ffe13250fb092e6275ee0a201789f57b10116f99348b35a10fbca3930351cf8df8f6b532f0deefd2a1948524e76020e957058a069a91a3d0faf17d4990b9eee25a67aabcf1e9b374abaa3fe2890ffd38e0d70a5670d8132f5875ce03f90bb6da8365a98e9d4eb27f7060efede62c38bba79791dc7627e0b4b6724712e3b313d895644a33e90d4761216a0b4d8de2ab19a3833f59e8a7');
INSERT INTO released_site.attempt VALUES ('01a2e25e-ab85-71d3-aee4-538351b2175c', 4063612209633437592, 'done', '2027-01-04 20:23:04.861825+00', 12, 200, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-abc1-7ff8-abd6-266507918f06', 2236441441150819948, 'rejected', '2027-01-04 20:23:04.908933+00', 1, 400, 'HTTP 400', '\x014f5c6c8984ce610ae1efa8be8775059a0dd4b25ba5121006567b08e96e0d5ed8e02b2c5b59e33035731b441463e50cc35728a50c21b6d31560cbb6f40a5ba04691facfc25f2efb1e4af8dd430634ca8ad4e3f66671508451158024105d42c8cebbb5e316860f90910a27bd9692d691697afa387f1b311e09b89d63a1114f2cf274766f6d38b2553fe8c82d375e2efc07a7d6479914ce0508b9748176cbfd158d3049d0244c59594b71766b24d34e87ae2a13e35441f5df68e3c93f94f8f77ebae8c0d832ba71e64d4001f0600091659206148909e1f213ba0ef4f5ae79d841ab0a1d411cb226f8b77711f3cd290a0b6332290251fe1c09911e24e962942f37d1301dde7c018a72d5c06556a1c03a3d79cd496fa49bd9d67406f487755af208f050983247ce11a7e11252c891ca1eddc71f687c2c8daf0cc5ae42cc317798bde5beb94911be12080e19ceeeda8c1e537dc5ae2e0f1fdd097b1ef3a7a7db1854beae8bd5adcd');
INSERT INTO released_site.attempt VALUES ('01a2e25e-abfa-7094-ad6c-3b5786cde96c', 4205764729434728576, 'done', '2027-01-04 20:23:04.963241+00', 1, 201, NULL, NULL);
INSERT INTO released_site.attempt VALUES ('01a2e25e-ac33-7d18-ab96-f16baefeab1a', 8401186624367050287, 'unclear', '2027-01-04 20:23:05.040622+00', 2, NULL, 'ClientOSError', '\x0159e85590c92c9790ad59ad475b334ffaf3b2fd10e61aea68071c1f0417dab796db1f7eff4503bd9bccb8218230fc4c7a4f3e9b6c1c6bc493e5df56b7b098d611975c08ca9b7706c9fe5d320024f9a3c96e6e7f3aae6f1fef7f36a6522beca48f8916207c25ee74f45c5b8b16613bfcaff511d14ab3439377119a36a17b8a94d13a2d637dee87a86326641b42729a825b90bfd67102743d6f68d917378f1a868b173677c824c7b6d1f2a131df728459d3364effa7d73ef37dcff9091800d41d33d5390c564bac0254c148c97523511ca8bb14a9192e022f8da49230dd408a9694096efb09');
INSERT INTO released_site.attempt VALUES ('01a2e25e-ac36-7ecf-a04b-28ef00bcbb59', 1236210450993763135, 'unclear', '2027-01-04 20:23:05.054367+00', 6, NULL, 'ClientOSError', '\x015a1b8865e73be52c001b4e6c21c2cd5dde4219570dfd56306fb4fc528c86ee527edb56c2861268a6767a920a6d590ab9f19f2dd834c785e61b98d7721f1dfc2a035c849506732694c18cfedf2784186e8e557d4d3296b1318db0e058a134815d6e0732bedb44da46890fb84c28d189d2a1f839c639b604537ac047d5be9e721e568ce93ee2d1c018f302dda811ec231bcc36f0cc003c444620d5c6f582456ea155e5fe00151ea005fc80f75a60789011343660daa7c3ecfc7033935052d7b29757cb4ce31eb89b548f9295c1fc88d42645f8e19a0f8cc912dc8ccab51670eb35e770c1b203fddc');
INSERT INTO released_site.attempt VALUES ('01a2e25e-ac39-702e-a43c-4bc5764ba665', 3933863782874248362, 'unclear', '2027-01-04 20:23:05.059884+00', 2, NULL, 'ClientOSError', '\x015f1e5a607b186bda4b31b08427b05973ea048e61359fb8758b4b3d9f05072f67c27a91ba87ff953bb3ccbe2f87b7c707f0ef06570fa951d9f9ba98f06889a9074e91ca8d48beb7f436b07add46f082551f55d4e049205f967ea7eb811636cd5703c9a1e4d6867082f393b39e5677f86cd226ccf42d229d5b8657c74ba3d4e8e087a2de4e8fc0b1199db67e70cf22f9aa23689844c7dd3fa71a8faf0634e7bb64a2644b804b576752f617527dfeb1afa8751d8c70ab3c14b8c351e9d142d91e6539713cee76835d782bbb2eb65607db95b9189cd86d979690aa905f455f1f8ba68c811eb5c3');
INSERT INTO released_site.attempt VALUES ('01a2e25e-ac3d-7e42-a7b3-f581f06fa558', 3476214679382133818, 'unclear', '2027-01-04 20:23:05.196783+00', 2, NULL, 'ClientOSError', '\x01f1be14830d68666c212edc2900c9fc8791506589f00055ef4c3068d32e4f36c1f641672137474703e6a4510304fade0ff586f9e3ef794f33ef842f4d92b25a5ade40a6c322f05af5edd2f31641ad9b916acd81d8382faeb8cb65b5a77f1bc26f8cd5c9244d82dd5f787df9ec9bcd4f68b85902710e7b701073676add2e5abf61f684a6e8cfb89cc2f0c1fed249365103bb63c9e52f08c3bf72738a1612fd9fc8c18e25446c0ef97d958180cd5d169d64524248b384e430763613021332d70d50354ddd9a06201c9e9c75e93fda7a68a9970fdfc305ef7d8a46123cf7ee36bcbb226b4b9d31630667');
INSERT INTO released_site.attempt VALUES ('01a2e25e-bab0-70d3-aeb8-4b85939e55a1', 38512923102767502, 'done', '2027-01-04 20:23:08.752103+00', 12, 200, NULL, NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:22:57.104266+00', 'user on host', 'opted out', 'a person', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:22:57.109723+00', 'user on host', 'sent an opt-out', 'to crm, newsletter', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:22:57.744612+00', 'user on host', 'opted out', 'a person', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:22:57.751994+00', 'user on host', 'sent an opt-out', 'to crm, newsletter', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:22:58.466895+00', 'user on host', 'paused', 'acme', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:22:59.282864+00', 'user on host', 'paused', 'hubspot', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:00.199029+00', 'user on host', 'paused', 'mailchimp', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:01.295541+00', 'user on host', 'opted out', 'a person', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:01.301556+00', 'user on host', 'sent an opt-out', 'to crm, newsletter', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:01.858705+00', 'user on host', 'exported a person', '1 submission', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:02.149669+00', 'user on host', 'exported a person', '3 submissions', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:02.426251+00', 'user on host', 'exported a person', '2 submissions', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:02.706206+00', 'user on host', 'exported a person', '2 submissions', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:04.458798+00', 'user on host', 'erased a person', '1 submission; 0 deliveries cancelled', '01a2e25e-aa01-78c3-a07e-9f6bb7ab27b7');
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:05.20263+00', 'support', 'paused', 'shop', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:05.712608+00', 'support', 'paused', 'warehouse', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:06.321689+00', 'support', 'paused', 'close', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:06.932765+00', 'support', 'paused', 'people', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:07.541521+00', 'support', 'paused', 'invoice', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:09.124274+00', 'user on host', 'edited', '01a2e25e-baf7-742e-ad73-6efd85cde62f: 1 field', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:09.630525+00', 'user on host', 'ran', 'schedule leap-day', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:10.564582+00', 'support', 'paused', 'schedule on-hold', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:10.859337+00', 'user on host', 'revealed', '01a2e25e-a64d-77f1-adfc-99a70fd4a044', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:11.270939+00', 'user on host', 'revealed', '01a2e25e-baaf-7f71-affd-a81d191caf43', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:11.616934+00', 'user on host', 'revealed', '01a2e25e-baf7-742e-ad73-6efd85cde62f', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:12.106412+00', 'user on host', 'revealed', '01a2e25e-aa2a-7fa4-a9f9-94f0aa15649b', NULL);
INSERT INTO released_site.audit VALUES ('2027-01-04 20:23:12.753343+00', 'support', 'signed in', 'from 127.0.0.1', NULL);
INSERT INTO released_site.batch VALUES ('01a2e25e-88f5-787b-a802-f24407155089', 'contact', '2027-01-04 20:22:55.989659+00', '\xcb5009cd15c33ac7215d128d3ab2901ee01cb40d', '\xf32b97e513c80e9f9919b9114ec2abe8a39a5694', NULL, NULL, false, NULL, NULL);
INSERT INTO released_site.batch VALUES ('01a2e25e-9dd9-760f-ad3a-51bfe98f6a2a', 'contact', '2027-01-04 20:23:01.340984+00', NULL, NULL, NULL, NULL, false, NULL, NULL);
INSERT INTO released_site.batch VALUES ('01a2e25e-bc65-720f-a481-57389c6c4be4', 'order', '2027-01-04 20:23:09.157405+00', NULL, NULL, NULL, NULL, false, NULL, NULL);
INSERT INTO released_site.batch VALUES ('01a2e25e-c1bd-7f66-ab86-8d15878e3624', 'reports', '2027-01-04 20:23:10.524917+00', NULL, NULL, NULL, NULL, true, NULL, NULL);
INSERT INTO released_site.broker_prefix VALUES ('released_site');
INSERT INTO released_site.chore VALUES ('retention', '2027-01-04 20:22:55.546311+00');
INSERT INTO released_site.chore VALUES ('repeats', '2027-01-04 20:22:55.550969+00');
INSERT INTO released_site.chore VALUES ('index', '2027-01-04 20:23:13.611906+00');
INSERT INTO released_site.chore VALUES ('alerts', '2027-01-04 20:23:13.612031+00');
INSERT INTO released_site.chore VALUES ('erasures', '2027-01-04 20:23:13.61218+00');
INSERT INTO released_site.chore VALUES ('batch ends', '2027-01-04 20:23:15.615479+00');
INSERT INTO released_site.chore VALUES ('spool', '2027-01-04 20:23:15.634555+00');
INSERT INTO released_site.consent_log VALUES ('\xe01b15fdc5cbd69a69db359c8f30e8f049214281', '2027-01-04 20:22:56.046833+00', 'consent', 'newsletter', '01a2e25e-892e-78df-a2b9-324e5be2f2a1', 'signup', 'news');
INSERT INTO released_site.consent_log VALUES ('\x403c60d6085fe8ef6abd460c772cd78185358890', '2027-01-04 20:22:56.111528+00', 'consent', 'newsletter', '01a2e25e-896d-7d43-a0ac-f96e5eeb483d', 'signup', 'news');
INSERT INTO released_site.consent_log VALUES ('\x57b266728423b2e59175bd2d74c400ab6798594c', '2027-01-04 20:22:56.291454+00', 'consent', 'newsletter', '01a2e25e-8a23-7325-a32c-28333c32bc6d', 'signup', 'news');
INSERT INTO released_site.consent_log VALUES ('\x9e5958515b49515970591f32559b8fac47588c10', '2027-01-04 20:22:56.518802+00', 'consent', 'newsletter', '01a2e25e-8b06-7818-a17b-818c790e386b', 'signup', 'news');
INSERT INTO released_site.consent_log VALUES ('\x403c60d6085fe8ef6abd460c772cd78185358890', '2027-01-04 20:22:57.095687+00', 'opt_out', 'the command line', NULL, NULL, NULL);
INSERT INTO released_site.consent_log VALUES ('\x57b266728423b2e59175bd2d74c400ab6798594c', '2027-01-04 20:22:57.737216+00', 'opt_out', 'the command line', NULL, NULL, NULL);
INSERT INTO released_site.consent_log VALUES ('\x9e5958515b49515970591f32559b8fac47588c10', '2027-01-04 20:23:01.286769+00', 'opt_out', 'the command line', NULL, NULL, NULL);
INSERT INTO released_site.console_session VALUES ('\xc1858b0b0b96a267d4926a53a3072ef9d7112b8d', 'support', '2027-01-05 08:23:12.751991+00');
INSERT INTO released_site.delivery VALUES ('01a2e25e-871b-7332-a8d2-1db389b37aac', '01a2e25e-871b-71ae-a782-c5639d9d31fc', 'hook', 'delivered', 'live', 2, 1, '2027-01-04 20:22:55.576775+00', '2027-01-04 20:22:55.790961+00', false, '2027-01-04 20:22:55.790961+00', 4538224946682114295, NULL, NULL, '2027-01-04 20:22:55.790961+00', NULL, '\x0188ed46875b21a6cb2dbb9ad49fa1e81e815bee15d068b241d987f8d1bc384d7500', false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-8837-7159-afbf-eca7a82b10d9', '01a2e25e-8836-7fb3-a836-74da55084c03', 'hook', 'delivered', 'live', 2, 1, '2027-01-04 20:22:55.80568+00', '2027-01-04 20:22:55.813879+00', false, '2027-01-04 20:22:55.813879+00', 5077570228452073766, NULL, NULL, '2027-01-04 20:22:55.813879+00', NULL, '\x01845d66cdfd3dd633fbe1baadf2c50a0ca433af79dc8e0b1f4c475575cd917cee0c', false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-8879-7a59-a553-2825fc877997', '01a2e25e-8879-78ec-af80-9fe30c01c01f', 'hook', 'dead', 'live', 2, 1, '2027-01-04 20:22:55.868779+00', '2027-01-04 20:22:55.876934+00', false, '2027-01-04 20:22:55.876934+00', 5254513856354481540, NULL, NULL, '2027-01-04 20:22:55.876934+00', 'rejected', NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-88b8-7b53-a3cd-d303a50ccc66', '01a2e25e-88b8-79f4-a9a8-bc991e2516a0', 'hook', 'dead', 'live', 2, 1, '2027-01-04 20:22:55.928897+00', '2027-01-04 20:22:55.933888+00', false, '2027-01-04 20:22:55.933888+00', 8886553393915642897, NULL, '2027-01-04 20:22:55.933888+00', '2027-01-04 20:22:55.933888+00', 'unclear', NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-88f6-7a71-a445-b6e35d72e47a', '01a2e25e-88f6-7945-a4b1-8fe4bb7f4d5f', 'hook', 'delivered', 'bulk', 2, 1, '2027-01-04 20:22:55.990817+00', '2027-01-04 20:22:55.997932+00', false, '2027-01-04 20:22:55.997932+00', 6068296909035512152, NULL, NULL, '2027-01-04 20:22:55.997932+00', NULL, '\x01bc52f89cd9d415d8d0b1897299f65b04c58e229bb919da6fd76589178900467517', false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-892e-7a46-a591-18ddec17a302', '01a2e25e-892e-78df-a2b9-324e5be2f2a1', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-04 20:22:56.046833+00', '2027-01-04 20:22:56.091083+00', false, '2027-01-04 20:22:56.091083+00', 5379507668854456314, NULL, NULL, '2027-01-04 20:22:56.091083+00', NULL, '\x01e381f72bb5a6ccf1b545e98063310543726c9c98b73dffa7d4f2d118d7f14d8c3a98958744537a0b6c0e7b367162c54762234ff98f2c4c39ef527e6f', false, NULL, NULL, '\x01c7bda40e3cfecb80a04d2f550a331112e8e7ece2a778d2e986d044f27dfa1f6ddd366fbc0348b8b4d606cd12b80a79cd7dfa6c39e8231ac43fdd741ead316bf6555465132357802e85af2d9a413f9993dd6f92228920e1f3c6b5f15c69c31f40', NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-892e-7a3d-a6b7-8adf6e57f60e', '01a2e25e-892e-78df-a2b9-324e5be2f2a1', 'crm', 'delivered', 'live', 2, 1, '2027-01-04 20:22:56.046833+00', '2027-01-04 20:22:56.093194+00', false, '2027-01-04 20:22:56.093194+00', 948104006112837989, NULL, NULL, '2027-01-04 20:22:56.093194+00', NULL, '\x017748be49c5ddd8fe0bd3d12f1b0e7efa24c5dc010b875082cd0e6d43746fbf', false, NULL, NULL, '\x01595dc88e30fe7781aa8c653e06bcd886524d2330ccd9e186da56ba68d25068f9eafa4198d6a9bee073b11bb430ed075bd2d7e550f95b656fa1b67c0c3b24fe9933a8802f1af55a4416218748938276ff49435e3a14fbc56d9c9efba4702b981aae6429', NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-896d-7eb2-add9-892a2a06a2d4', '01a2e25e-896d-7d43-a0ac-f96e5eeb483d', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-04 20:22:56.111528+00', '2027-01-04 20:22:56.141264+00', false, '2027-01-04 20:22:56.141264+00', 6950946013284029399, NULL, NULL, '2027-01-04 20:22:56.141264+00', NULL, '\x015cc235c9d329473e5d184f2ec8c7e7fd501b9d3ff07ed04accb138e63fe49cdc7e511f27c8906e75bfcbc5d6fbd4798595af0c8b2f897994933d12fb', false, NULL, NULL, '\x01520f86f910ecc24ec8fff3fdb02b8aa964e489cd04b7e7f241f1da0f869d78e0ef8dff89f19e8748c6d55222628eca9b3f8ae084d70b1847581cbc8423d9fd553467364ad944c54e78c9c0c3a805113e27356b54a2d9cdf8fb5416d83b958536', NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-896d-7ea9-ac56-ddc0fbf65f31', '01a2e25e-896d-7d43-a0ac-f96e5eeb483d', 'crm', 'delivered', 'live', 2, 1, '2027-01-04 20:22:56.111528+00', '2027-01-04 20:22:56.276212+00', false, '2027-01-04 20:22:56.276212+00', 5133497501310050617, NULL, NULL, '2027-01-04 20:22:56.276212+00', NULL, '\x01ba32a51ba8f590bc577a333a6faf2c49e23353fa383258358d3c48db730d25', false, NULL, NULL, '\x01dd884acf7ba4a040a56dfa530bef2b8cfd976235f2a8deefd979ad5b867f2c892114057b43336ddb8dad4a8009cdb4560fa1fe15625a16c198568a9e30de6a1769b7f2f5efae3c2694d8119a79dff0a855c720df48867dd3be1457341752f2a07611f3', NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-8a23-746d-a7cd-4e2b39be500b', '01a2e25e-8a23-7325-a32c-28333c32bc6d', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-04 20:22:56.291454+00', '2027-01-04 20:22:56.304201+00', false, '2027-01-04 20:22:56.304201+00', 4184319870325281582, NULL, NULL, '2027-01-04 20:22:56.304201+00', NULL, '\x01f4cabf69e95a8148a9602e5a0394a53c238a27797e132c9ced5bd7915ec7c7648f6c0bf9520a3b6ec7494486289c0fb1d20c4e553997f92e9f65e358', false, NULL, NULL, '\x0117b2a8deb610217bf76999c14c374667621bad3ffca0d8a801d0118dd0256423fb21757198855d041ac74a4984419685dd51fc5246d2936f41f5c72e37c47f8104d12d8d900cbdc5b4f72d7a03e8d8c99042defd4a72a42e724d0ce24101893e', NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-8a23-7464-a52d-271c1a1f44e3', '01a2e25e-8a23-7325-a32c-28333c32bc6d', 'crm', 'delivered', 'live', 2, 1, '2027-01-04 20:22:56.291454+00', '2027-01-04 20:22:56.4781+00', false, '2027-01-04 20:22:56.4781+00', 5629666782695322464, NULL, NULL, '2027-01-04 20:22:56.4781+00', NULL, '\x018f0ae5fbf906dc54cd55bb888af86ca88fce05ba20e74e133770560a099451', false, NULL, NULL, '\x0107f233d2cd5ded0865604e7d9d8560a60d2d38e6df47bd5c43fbc4de45bbda4897bf8833238c4e702980f1137ae2c2d7a5fe2a4a40305b7b1023cd6de6920fd1f755be51d808137f30b1f9cf3dfdb2dea300b5c548fe713f14e02c1c4cf06212125979', NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-8b06-7980-a4ae-175c15c6704b', '01a2e25e-8b06-7818-a17b-818c790e386b', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-04 20:22:56.518802+00', '2027-01-04 20:22:56.550233+00', false, '2027-01-04 20:22:56.550233+00', 2117207283212709963, NULL, NULL, '2027-01-04 20:22:56.550233+00', NULL, '\x01a42f4cec333de4d8cbc48550e261fa62725488df5beea87574a2b86c88c1355c5810434e7bfd9835908697bd5db36a05bc185e1713da228a20c7033b', false, NULL, NULL, '\x01a32bd450225b3ea8a8501d1b5b400df57a54d065ca6ac19d77a81932eb9da2e6f73c672c1f66faac8553689983ea971b6110e94f860b3c5422de1ce60890d2a3e8c334a4337fa0d67a0c303306316fd7019497b3887d1b19bda1acbf1556c625', NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-8b06-7977-a3df-cebbfe0dce40', '01a2e25e-8b06-7818-a17b-818c790e386b', 'crm', 'delivered', 'live', 2, 1, '2027-01-04 20:22:56.518802+00', '2027-01-04 20:22:56.683118+00', false, '2027-01-04 20:22:56.683118+00', 6528494271816600321, NULL, NULL, '2027-01-04 20:22:56.683118+00', NULL, '\x0185410a973215fdd332c125f1f6477243ba3d52fc43390248d1cf0aeffa58e7', false, NULL, NULL, '\x0198706bf19e3222a3fae6ceb2522980c58fa22937590e2b23b512af6fd96ebb0eba214f4eb0f54038c8f12e6a4393a7f25b6dd52213cdbe9a005df8cd2cbf9f9a134cf92736828b99455fe37bc6e823f7be7653fdb496d5a2f651d28aeeff21a108bf9e', NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-8d53-71a2-a076-d79591d51ca1', '01a2e25e-8d53-705d-aed5-5745cdacf63a', 'crm', 'delivered', 'live', 2, 1, '2027-01-04 20:22:57.104958+00', '2027-01-04 20:22:57.178317+00', false, '2027-01-04 20:22:57.178317+00', 8866623148262918980, NULL, NULL, '2027-01-04 20:22:57.178317+00', NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-8d53-71ae-a80f-7fc9a1972380', '01a2e25e-8d53-705d-aed5-5745cdacf63a', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-04 20:22:57.104958+00', '2027-01-04 20:22:57.184273+00', false, '2027-01-04 20:22:57.184273+00', 3818001028406085968, NULL, NULL, '2027-01-04 20:22:57.184273+00', NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-8fd4-72a4-a1a9-068f6eb15ad0', '01a2e25e-8fd4-7183-a8d4-f9e22569c004', 'crm', 'dead', 'live', 2, 1, '2027-01-04 20:22:57.745302+00', '2027-01-04 20:22:57.802916+00', false, '2027-01-04 20:22:57.802916+00', 2485514048941122083, NULL, NULL, '2027-01-04 20:22:57.802916+00', 'rejected', NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-8fd4-72b1-a95a-92307f189b46', '01a2e25e-8fd4-7183-a8d4-f9e22569c004', 'newsletter', 'delivered', 'live', 2, 1, '2027-01-04 20:22:57.745302+00', '2027-01-04 20:22:57.811297+00', false, '2027-01-04 20:22:57.811297+00', 6676667749270873793, NULL, NULL, '2027-01-04 20:22:57.811297+00', NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-9125-7b55-a808-406489e9a3a7', '01a2e25e-9125-7a01-ae8c-b6839c55da65', 'hook', 'pending', 'retry', 2, 1, '2027-01-04 20:22:58.085946+00', '2027-01-04 20:22:59.647959+00', true, '2027-01-04 20:22:59.702951+00', 3948229435937711537, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-9db2-77cb-ac4d-6b8c6819a357', '01a2e25e-9db2-76d3-a869-4fe88e40feb6', 'crm', 'pending', 'live', 1, 0, '2027-01-04 20:23:01.296489+00', '2027-01-04 20:23:01.296489+00', true, '2027-01-04 20:23:01.324257+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-9db2-77d7-a1bf-34a47e395483', '01a2e25e-9db2-76d3-a869-4fe88e40feb6', 'newsletter', 'pending', 'live', 1, 0, '2027-01-04 20:23:01.296489+00', '2027-01-04 20:23:01.296489+00', true, '2027-01-04 20:23:01.324257+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-9dca-7dfa-a558-d09bc12660e3', '01a2e25e-9dca-7ca3-a613-1a083e7c53c8', 'hook', 'pending', 'live', 1, 0, '2027-01-04 20:23:01.323174+00', '2027-01-04 20:23:01.323174+00', true, '2027-01-04 20:23:01.324257+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-9dcf-7676-a058-13499578ffcc', '01a2e25e-9dcf-756a-ab3f-345fffba646c', 'hook', 'pending', 'live', 1, 0, '2027-01-04 20:23:01.327738+00', '2027-01-04 20:23:01.327738+00', true, '2027-01-04 20:23:01.328998+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-9dd5-7afd-ae08-dbf54811012e', '01a2e25e-9dd5-7a4d-a16e-fc628958c825', 'offers', 'pending', 'live', 1, 0, '2027-01-04 20:23:01.333974+00', '2027-01-04 20:23:01.333974+00', true, '2027-01-04 20:23:01.336179+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-9ddf-72a3-a17a-dc4d88facd01', '01a2e25e-9ddf-71e3-aa63-a700fd8808d8', 'hook', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:01.34479+00', '2027-01-04 20:23:01.34479+00', true, '2027-01-04 20:23:01.347466+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-9ddf-72e8-a0ec-67598dcdeb6f', '01a2e25e-9ddf-72c8-a773-afc4ddb4ee89', 'hook', 'pending', 'bulk', 1, 0, '2027-01-04 20:28:01.34479+00', '2027-01-04 20:28:01.34479+00', true, '2027-01-04 20:28:01.347466+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-a64d-7969-a593-3fc6ebacd7bb', '01a2e25e-a64d-77f1-adfc-99a70fd4a044', 'orders', 'dead', 'live', 2, 1, '2027-01-04 20:23:03.538626+00', '2027-01-04 20:23:03.701327+00', false, '2027-01-04 20:23:03.701327+00', 6866453310732669894, NULL, NULL, '2027-01-04 20:23:03.701327+00', 'rejected', NULL, false, NULL, NULL, NULL, '\x2c7d7e0bada58440dab7e4da4155d9872b896a00');
INSERT INTO released_site.delivery VALUES ('01a2e25e-a7a7-7fbc-ab80-b91e5aa00a01', '01a2e25e-a7a7-7e61-a29f-94213b3afd56', 'board', 'delivered', 'live', 2, 1, '2027-01-04 20:23:03.848218+00', '2027-01-04 20:23:03.868645+00', false, '2027-01-04 20:23:03.868645+00', 3491991264744198723, NULL, NULL, '2027-01-04 20:23:03.868645+00', NULL, '\x016be629b815a2c3788cf7069b9dc457f453b0e0387b1f5bdcbd1bbde1ae38374a0c', false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-a76c-7cec-a986-159b30cf669b', '01a2e25e-a76c-7b8e-a60a-9ee51d3a5edb', 'pipeline', 'delivered', 'live', 2, 1, '2027-01-04 20:23:03.789045+00', '2027-01-04 20:23:03.818834+00', false, '2027-01-04 20:23:03.818834+00', 8797982996077926325, NULL, NULL, '2027-01-04 20:23:03.818834+00', NULL, '\x0198f32f6b392d80ce2f1fd9bb4309ecd205530eccbbee70cf165a5be133ad93df92', false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-aa2b-70b9-a176-84001ddcc766', '01a2e25e-aa2a-7fa4-a9f9-94f0aa15649b', 'invoice', 'dead', 'live', 2, 1, '2027-01-04 20:23:04.491237+00', '2027-01-04 20:23:04.847584+00', false, '2027-01-04 20:23:04.847584+00', 8581232943264775716, NULL, NULL, '2027-01-04 20:23:04.847584+00', 'rejected', NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-ab85-71d3-aee4-538351b2175c', '01a2e25e-ab85-7141-ae06-85846b4527c0', 'mailer', 'delivered', 'live', 2, 1, '2027-01-04 20:23:04.837229+00', '2027-01-04 20:23:04.861825+00', false, '2027-01-04 20:23:04.861825+00', 4063612209633437592, NULL, NULL, '2027-01-04 20:23:04.861825+00', NULL, '\x01ae99ef0dee80a9aac0908265a82646d93a7eebdd23bc1a3b11f1fbcc55bbb28e82', false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-abc1-7ff8-abd6-266507918f06', '01a2e25e-abc1-7f18-a440-9c22dcce0f86', 'person', 'dead', 'live', 2, 1, '2027-01-04 20:23:04.898154+00', '2027-01-04 20:23:04.908933+00', false, '2027-01-04 20:23:04.908933+00', 2236441441150819948, NULL, NULL, '2027-01-04 20:23:04.908933+00', 'rejected', NULL, false, NULL, NULL, NULL, '\x8703140b866f1837536767f3fee75ca5b181d960');
INSERT INTO released_site.delivery VALUES ('01a2e25e-abfa-7094-ad6c-3b5786cde96c', '01a2e25e-abf9-7f36-ac90-a16746bc6127', 'person', 'delivered', 'live', 2, 1, '2027-01-04 20:23:04.954218+00', '2027-01-04 20:23:04.963241+00', false, '2027-01-04 20:23:04.963241+00', 4205764729434728576, NULL, NULL, '2027-01-04 20:23:04.963241+00', NULL, '\x01536aa4187062b11e6ab63d5ba2799e5ae2149b62d7d9925595d9ad0525', false, NULL, NULL, '\x0168227c21dec7a8d7c278ae69a3cdea9e9c18077e1bfa6d1e38d423ff2415a62ebac190ffa29d0d098f34a49e45f203c4ed0004c0f77c8cb5b587a7d9a719ef91e1797e26819a5a695e6c3afdf248f15554d8', '\x8703140b866f1837536767f3fee75ca5b181d960');
INSERT INTO released_site.delivery VALUES ('01a2e25e-ac3d-7e42-a7b3-f581f06fa558', '01a2e25e-ac3d-7dc3-a2d3-d113c253d875', 'leads', 'pending', 'retry', 2, 1, '2027-01-04 20:23:05.036617+00', '2027-01-04 20:23:06.62395+00', true, '2027-01-04 20:23:06.713664+00', 3476214679382133818, NULL, '2027-01-04 20:23:05.196783+00', NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-ac33-7d18-ab96-f16baefeab1a', '01a2e25e-ac33-7bdb-abdd-3a1c84fe3c46', 'person', 'pending', 'retry', 3, 1, '2027-01-04 20:23:05.012591+00', '2027-01-04 20:23:07.597516+00', true, '2027-01-04 20:23:07.627018+00', 4123740410046490946, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x65bdcf135ae3f319ec41983e8655ed13e90fb703');
INSERT INTO released_site.delivery VALUES ('01a2e25e-ac36-7ecf-a04b-28ef00bcbb59', '01a2e25e-ac36-7e1c-a8e6-83a00ddebbb9', 'leads', 'pending', 'retry', 3, 1, '2027-01-04 20:23:05.015057+00', '2027-01-04 20:23:07.794362+00', true, '2027-01-04 20:23:07.838482+00', 7278389904395729572, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-ac39-702e-a43c-4bc5764ba665', '01a2e25e-ac38-7f9e-afb1-4ca1fcf66475', 'person', 'pending', 'retry', 3, 1, '2027-01-04 20:23:05.017192+00', '2027-01-04 20:23:08.635557+00', true, '2027-01-04 20:23:08.644505+00', 5360043242924076450, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\xe5b595589f533743bb2f131a3ac2367cb61279dd');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bab0-70d3-aeb8-4b85939e55a1', '01a2e25e-baaf-7f71-affd-a81d191caf43', 'register', 'delivered', 'live', 2, 1, '2027-01-04 20:23:08.720363+00', '2027-01-04 20:23:08.752103+00', false, '2027-01-04 20:23:08.752103+00', 38512923102767502, NULL, NULL, '2027-01-04 20:23:08.752103+00', NULL, '\x0158dd809a20fb2948678a0d5f2aba8978eb7577cd29b2d5f2e92d814bfc0d4da160', false, NULL, NULL, '\x0166aa31d844c9d2c941681df22c72a4446cc8d5acca86e0d599596e173fc164192b23d5d4a95a69ebe773ab02c5f55353f8a936ac1ac4ec7523f7dfcb41cb', NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-a728-7e30-a399-aa0a876ad91a', '01a2e25e-a728-7cc6-a277-7a675a0a0b87', 'helpdesk', 'delivered', 'live', 2, 1, '2027-01-04 20:23:03.72145+00', '2027-01-04 20:23:03.741308+00', false, '2027-01-04 20:23:03.741308+00', 7072456612308756561, NULL, NULL, '2027-01-04 20:23:03.741308+00', NULL, '\x012773b47ebde1219c198e19a8dd0a858356f05b18c887d6f1c9187c36b67c1f7bd0', false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-bab0-70dd-a844-b836e101d4ea', '01a2e25e-baaf-7f71-affd-a81d191caf43', 'welcome', 'pending', 'live', 1, 0, '2027-01-04 20:23:08.720363+00', '2027-01-04 20:23:08.720363+00', true, '2027-01-04 20:23:08.723679+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc57-75e5-a892-dea04d4a3ded', '01a2e25e-bc57-74f7-a8ba-61b025cc80e7', 'invoice', 'pending', 'live', 1, 0, '2027-01-04 20:23:09.144001+00', '2027-01-04 20:23:09.144001+00', true, '2027-01-04 20:23:09.146016+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-baf7-7577-a13c-ad461bc8935e', '01a2e25e-baf7-742e-ad73-6efd85cde62f', 'files', 'pending', 'live', 2, 0, '2027-01-04 20:23:08.793448+00', '2027-01-04 20:23:08.793448+00', true, '2027-01-04 20:23:09.146016+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc61-76a7-a7b6-21b8f1c51901', '01a2e25e-bc61-762b-a6e2-66919d3d5ba7', 'board', 'pending', 'live', 1, 0, '2027-01-04 20:23:09.153564+00', '2027-01-04 20:23:09.153564+00', true, '2027-01-04 20:23:09.157558+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7e13-ad26-be292f543b00', '01a2e25e-bc66-7c12-afce-7d736e939643', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7e47-ac8e-99241b0e3911', '01a2e25e-bc66-7e31-ac47-92e72306c4cc', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7e62-a1ad-9a9616558ebe', '01a2e25e-bc66-7e51-af7d-719548036a1b', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7e79-a389-97ab0c271893', '01a2e25e-bc66-7e6a-a7fe-a14a57f14a77', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7e91-a45d-20f3b3b1366e', '01a2e25e-bc66-7e82-ac21-3daa1caf9426', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7eab-afbc-1e006d480567', '01a2e25e-bc66-7e9c-aaf1-5c9922e695e8', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7ec3-ad98-2f2783c97c01', '01a2e25e-bc66-7eb4-a15c-8a87d50dec3e', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc5c-79fc-a291-e1c2f72f3660', '01a2e25e-bc5c-7950-ae11-8c84090ff6bd', 'helpdesk', 'pending', 'live', 2, 0, '2027-01-04 20:23:09.148837+00', '2027-01-04 20:23:09.148837+00', true, '2027-01-04 20:23:13.561813+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc5e-7b60-a950-c8b55f913ac4', '01a2e25e-bc5e-7ade-a0c0-4365e60058a5', 'pipeline', 'pending', 'live', 2, 0, '2027-01-04 20:23:09.150954+00', '2027-01-04 20:23:09.150954+00', true, '2027-01-04 20:23:16.18915+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7edf-a121-afa669398d6b', '01a2e25e-bc66-7ed0-ae0f-6d195c181ec7', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7ef9-a97c-080f17165e70', '01a2e25e-bc66-7eeb-af7f-7a8c96bd6ac9', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7f13-ab43-2497335bdda1', '01a2e25e-bc66-7f05-a56c-7fcc9b134efc', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7f2d-a0e2-1eafb3ac0733', '01a2e25e-bc66-7f1e-ad74-a66440ffd45b', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7f48-ae26-a74bc70df51a', '01a2e25e-bc66-7f38-ac64-d398c634d4a3', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7f61-a9d0-78c09f76a5fc', '01a2e25e-bc66-7f51-a295-6ae5bb25b833', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7f79-a780-6c86b3de8804', '01a2e25e-bc66-7f6a-a605-0f7dcc6a3698', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7f92-acb1-fde3b4dd74ba', '01a2e25e-bc66-7f83-a079-898c1c81ef8c', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7fbe-a573-549db7f2d163', '01a2e25e-bc66-7fb1-a50c-e953e3954c9d', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7fd5-a4ae-faffb1a75f6e', '01a2e25e-bc66-7fc8-a55f-d2c1be31a981', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc66-7fed-a54a-2dc8d6a597a2', '01a2e25e-bc66-7fdf-a78e-d88e26f0aaa4', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7004-a458-3d8491577821', '01a2e25e-bc66-7ff6-acb8-6f371f64f955', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7019-a560-a545168c8be6', '01a2e25e-bc67-700c-ab96-52ea09992c14', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7030-a272-92c8327c8c35', '01a2e25e-bc67-7023-a083-12b39a2a956e', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7046-a326-038441c7ba51', '01a2e25e-bc67-7039-a6c7-3039a912a174', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-705d-a49b-d8ad961070e2', '01a2e25e-bc67-704f-a94e-c505ac25cecd', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7073-a1d7-494a607632ee', '01a2e25e-bc67-7066-a165-63862de38fd1', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-708a-ac86-5cf6ea9d61a0', '01a2e25e-bc67-707c-ad55-c71adbf713d2', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-709f-a92e-9a01115dabc3', '01a2e25e-bc67-7092-a45b-2247f0429704', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-70b4-a14e-385cfd545a1a', '01a2e25e-bc67-70a7-a283-3d727a923c58', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-70ca-a459-c9d02140cf04', '01a2e25e-bc67-70bd-ae5b-3cac7da8db24', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-70e2-ab03-8fbf4a7cbce6', '01a2e25e-bc67-70d3-a0d9-7178cd452eba', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-70f7-a220-934ed76e713b', '01a2e25e-bc67-70e9-a9d2-8e50e34dd985', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-710c-a457-8b07b8f0f582', '01a2e25e-bc67-70ff-ae19-fbac31e9e3dc', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-712b-adab-f92bc4fe4081', '01a2e25e-bc67-711d-acf9-f9f3427f0c4d', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7141-a29e-88b27893b328', '01a2e25e-bc67-7134-a6dd-bfb55b89aa29', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7157-adaa-e80d90c92719', '01a2e25e-bc67-714b-a8b2-23f9a8c8eb1c', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7171-a5c9-b51013baba3c', '01a2e25e-bc67-715f-a912-7172fb54a130', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7186-a85e-5b132dc7b6e6', '01a2e25e-bc67-717a-ae93-34a29237b4e5', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-71a1-ab60-b6aa54871ad7', '01a2e25e-bc67-718f-a7e6-25c5018f95eb', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-71b7-a327-e05ffe3047b1', '01a2e25e-bc67-71aa-a170-0f315612aeb7', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-71cc-af09-e16bac34d201', '01a2e25e-bc67-71bf-a6ec-f8b5d7dc6582', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-71e1-a0e1-344dbaaa9086', '01a2e25e-bc67-71d4-a19a-28cf0e951345', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-71f5-ae86-570a4b8cd7d7', '01a2e25e-bc67-71e8-a148-a3659e8cd697', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-720b-a1e8-3c708b1b1e77', '01a2e25e-bc67-71fe-af64-a7ee54e1fb13', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7220-a8a7-c9d132956648', '01a2e25e-bc67-7213-a924-b6c24babba97', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7236-ad53-a33f566c1324', '01a2e25e-bc67-7228-ae75-88a99ea72859', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-724a-aa73-f9dea97df0ee', '01a2e25e-bc67-723d-ae43-425e14205b6c', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7260-a539-5be32c1125fc', '01a2e25e-bc67-7252-a301-d8faa3ccf1f0', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7274-a736-7a7e365ab878', '01a2e25e-bc67-7268-ad40-b9bcffc094e7', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7288-a59b-ba88fac20686', '01a2e25e-bc67-727c-abd7-dadceda9a143', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-729d-a08e-4f9ac9749de1', '01a2e25e-bc67-7290-a58d-519761c4c980', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-72b0-a969-12e49f0e7472', '01a2e25e-bc67-72a4-a744-61ba6637a691', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-72c5-a5d8-966d7dbd4d80', '01a2e25e-bc67-72b9-a4fa-0454599940e8', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-72db-a560-d6afd46c6e4f', '01a2e25e-bc67-72ce-a966-1168b50a2bfd', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-72f5-ab00-b476b40c157a', '01a2e25e-bc67-72e9-afa4-50fdbe62c662', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-730b-ad45-e2cfe2dc51fa', '01a2e25e-bc67-72fe-ae8f-fbd5569d1820', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-731e-ab28-0e869c828ba1', '01a2e25e-bc67-7312-ac4a-d42e6eca754e', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7331-a861-18a75d530717', '01a2e25e-bc67-7325-a50a-b26c6845e3b5', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7346-adf9-bab0ec568162', '01a2e25e-bc67-7338-aea5-a8d2405f82ee', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7359-afb3-ff37169b2e00', '01a2e25e-bc67-734d-a174-3f1ae1437129', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-7376-aa42-21398c288e7f', '01a2e25e-bc67-7369-af33-428f2971043d', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-bc67-738a-ae89-830409ae85b2', '01a2e25e-bc67-737d-a69b-c0b0bb6b00e7', 'orders', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:09.161196+00', '2027-01-04 20:23:09.161196+00', true, '2027-01-04 20:23:09.165223+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '\x');
INSERT INTO released_site.delivery VALUES ('01a2e25e-c1bf-77ad-aa0b-2cd92d54c886', '01a2e25e-c1bf-752f-aaa7-2cc7a73b408f', 'reporter', 'pending', 'bulk', 1, 0, '2027-01-04 20:23:10.524917+00', '2027-01-04 20:23:10.524917+00', true, '2027-01-04 20:23:10.565639+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.delivery VALUES ('01a2e25e-a7e4-72df-ae1e-841422cd38d8', '01a2e25e-a7e4-717b-a7cf-d6931be57ae5', 'helpdesk', 'delivered', 'live', 2, 1, '2027-01-04 20:23:03.908415+00', '2027-01-04 20:23:03.92611+00', false, '2027-01-04 20:23:03.92611+00', 2974354243000874963, NULL, NULL, '2027-01-04 20:23:03.92611+00', NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO released_site.form_key_name VALUES ('question', 'enquiry');
INSERT INTO released_site.form_key_name VALUES ('quote', 'offer-request');
INSERT INTO released_site.instance VALUES ('vm-30202-c137', '0.2.0', '{"alerts": "44136fa355b3", "limits": "44136fa355b3", "retries": "44136fa355b3", "retention": "44136fa355b3", "forms.offer": "ae89c256f856", "forms.order": "afb4e264aa26", "forms.quote": "64a8c971ae2b", "forms.member": "04e6987fa023", "forms.signup": "3fd7bd9522c3", "forms.account": "540c689bf4cb", "forms.contact": "cb14188e4334", "forms.invoice": "818d31640f18", "forms.reports": "283ad8fb9ac6", "forms.feedback": "3ca278040c68", "forms.prospect": "aa56fa2f497f", "forms.question": "665da81444cb", "forms.receipts": "51a49623d640", "destinations.crm": "725046ab47fd", "destinations.hook": "857a3e5fc9a7", "forms.application": "515aa575f423", "integrations.acme": "8028cad8fe35", "integrations.shop": "7a4742bdbc30", "schedules.on-hold": "dcd065096732", "destinations.board": "729967621a65", "destinations.files": "6646eeef2c3c", "destinations.leads": "e764d9b49e11", "integrations.close": "42a415e2cfe4", "integrations.depot": "29ca33ac8a85", "schedules.leap-day": "dcd065096732", "destinations.mailer": "c872cec09d54", "destinations.offers": "27a96dc91291", "destinations.orders": "a7656f698047", "destinations.person": "c8ba809d5729", "integrations.people": "15b216e1c8fd", "destinations.invoice": "dc7003851539", "destinations.welcome": "442b866f1ca1", "integrations.hubspot": "7bdb8e027aae", "integrations.invoice": "b9e2bafbceb8", "destinations.helpdesk": "861c7bffe85d", "destinations.pipeline": "497ecabb901b", "destinations.register": "39bd5923bd7e", "destinations.reporter": "cd83a5b9f33a", "integrations.registry": "7a4742bdbc30", "integrations.mailchimp": "e3b218db9564", "destinations.newsletter": "9a075e6808cd"}', '{"acme": 1000002, "shop": 1000006, "close": 1000001, "people": 1000001, "hubspot": 1000001, "invoice": 1000001, "registry": 1000002, "mailchimp": 1000001}', true, '2027-01-04 20:23:16.057504+00', '{}', '{"spooled": 1, "outboxes": {}, "refusals": [], "reload_refused": null}');
INSERT INTO released_site.lease VALUES ('acme', 'vm-30202-c137', 2, '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:16.056288+00', true, '{"halted": true, "breaker": "closed", "outages": {}, "workers": 8, "in_flight": 0, "lingering": 0, "rate_per_s": null, "calls_per_s": 0.0, "quota_spent": false, "bulk_closed_s": null}', 0, 0);
INSERT INTO released_site.lease VALUES ('close', 'vm-30202-c137', 1, '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:16.056288+00', true, '{"halted": true, "breaker": "closed", "outages": {}, "workers": 8, "in_flight": 0, "lingering": 0, "rate_per_s": 20.0, "calls_per_s": 0.102, "quota_spent": false, "bulk_closed_s": null}', 0, 0);
INSERT INTO released_site.lease VALUES ('hubspot', 'vm-30202-c137', 2, '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:16.056288+00', true, '{"halted": true, "breaker": "closed", "outages": {}, "workers": 8, "in_flight": 0, "lingering": 0, "rate_per_s": 10.0, "calls_per_s": 0.0, "quota_spent": false, "bulk_closed_s": null}', 0, 0);
INSERT INTO released_site.lease VALUES ('mailchimp', 'vm-30202-c137', 2, '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:16.056288+00', true, '{"halted": true, "breaker": "closed", "outages": {}, "workers": 8, "in_flight": 0, "lingering": 0, "rate_per_s": null, "calls_per_s": 0.0, "quota_spent": false, "bulk_closed_s": null}', 0, 0);
INSERT INTO released_site.lease VALUES ('depot', NULL, 1, '1970-01-01 00:00:00+00', '2027-01-04 20:23:03.806268+00', '2027-01-04 20:23:15.767278+00', true, '{}', 0, 0);
INSERT INTO released_site.lease VALUES ('invoice', 'vm-30202-c137', 1, '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:16.056288+00', true, '{"jobs": {"invoice": {"running": 0, "connected": 0, "free_slots": 0}}, "halted": true, "breaker": "closed", "outages": {}, "workers": 1000, "in_flight": 0, "lingering": 0, "rate_per_s": null, "calls_per_s": 0.0, "quota_spent": false, "bulk_closed_s": null}', 0, 0);
INSERT INTO released_site.lease VALUES ('people', 'vm-30202-c137', 1, '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:16.056288+00', true, '{"halted": true, "breaker": "closed", "outages": {}, "workers": 8, "in_flight": 0, "lingering": 0, "rate_per_s": null, "calls_per_s": 0.205, "quota_spent": false, "bulk_closed_s": null}', 0, 0);
INSERT INTO released_site.lease VALUES ('registry', 'vm-30202-c137', 1, '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:16.056288+00', false, '{"halted": false, "breaker": "closed", "outages": {}, "workers": 8, "in_flight": 0, "lingering": 0, "rate_per_s": null, "calls_per_s": 0.102, "quota_spent": false, "bulk_closed_s": 0}', 0, 0);
INSERT INTO released_site.lease VALUES ('shop', 'vm-30202-c137', 2, '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:24.056288+00', '2027-01-04 20:23:16.056288+00', true, '{"halted": true, "breaker": "closed", "outages": {}, "workers": 8, "in_flight": 0, "lingering": 0, "rate_per_s": null, "calls_per_s": 0.0, "quota_spent": false, "bulk_closed_s": null}', 0, 0);
INSERT INTO released_site.memo VALUES ('\xe01b15fdc5cbd69a69db359c8f30e8f049214281', 'mailchimp/a1b2c3d4e5', 2035244359021584486, '\x01f90b61050d958f0e4f7f6711143975817ce02147da4720293eb70faa6539bae48bdac8003582c1229897a68eb69256fbcd267e4042b47bb5e6b8678db98fa0f90c3e8db1816f971237b6abf788a1bff6cabf1cbf2562b2cfb0d1384d03690ec05e4f94e77f4914357a5599422388dffd2db63f2234d4720c5ed751be626f4a85b4474628de64bd3d3376a7fa48d5443ee832178c81a88fec03ad8f636166e46b97ab98a163a4eb54bac949d8eef1122fc8468529ce2872b19b5899285b4113bd40ad07fe6be4cdbbe81440ef7104544a17043d3010dd1f23b2162653aac5643a537549b125f97569b948f54249b1bdbe897ef04e8bdae3ab08ca6f8a28fdcdbdea04d8c69b3d1a112e456025207fd86712923c7c9d14a0');
INSERT INTO released_site.memo VALUES ('\xe01b15fdc5cbd69a69db359c8f30e8f049214281', 'hubspot', 1233236358014255060, '\x0123b50eba1bb62c690a18f89b8b5e4cb0737abaf1463cbb10cf09e9dbdf4838c34f2d18193cdc422580d028d1c2dea84878d1c1896ccbc74d078afb5401809b2879f4108f0f3922f248d26bdb3d200c941d2a927d7fb17bf2f808741fefbb16ba286edfc9dc523a806c7bcc49a37e94f47f6a892ec028bb97b6bb0e57ec0b128c3c96eeb3a167f5f45e1138f226881736f6b391755a2ed494e58f9f731f85dae301dd349b10844956092abba80da3b7aa02ac50281a6e8341aa7e48f8d74ea3662c63293e24aabfeb94d04a486fe373ff50bf901609d2ca61a89a7f28e32739198d0f4be6df2bd44564323e1ba25a470bd687726242d32af92d53eb15c879f0156df64ef5347424615829f841138df9b1625f5fa3dad92e');
INSERT INTO released_site.memo VALUES ('\x403c60d6085fe8ef6abd460c772cd78185358890', 'mailchimp/a1b2c3d4e5', 3470064989366183503, '\x0175db610f64030b1aa9a6310abd47f0a41b7d43fb4027596d5bf292b68fa3ea17a9bf9042c980feef009e8fc3b39aa533b2c4f72a22fe1e134cfb870216e8cbc3f44c179ed94913f33dac03bc9adf999318d70b0db4fca61fb3b40e728ed6f2772cfc88a0611f81325d2467605b5a48f552e22eebb3e7dbbd46edf37f358bc22ed9b2c29e5a0a83708e2fe8793421680f4cbd10ad458e9978cb338b71147e9977f87a62a16d531f3bfbcb8e558dcf5ff80d492145dbb0d0fbb17655bc7162563add7485613bad8657967b286145fabfa8620bc156aea572017475658c1b262a659632285689dced3397687038132c8be53d5f9e64de81d01ba915b6bc5b28e58357151c1e0f21270ba2e6d2a03a9418dc996696028717da');
INSERT INTO released_site.memo VALUES ('\x403c60d6085fe8ef6abd460c772cd78185358890', 'hubspot', 2412955142664630737, '\x0197f4581d10c64a0180eef8324e943d4a023729efeb49ca499124b2c0e3d302afc92654951b6ec6090e07143628df7e062a428584fe1678d97b37061d8246970ccdb99676fb980846214e18c5970778a80acd88bf372df167fe5210558967f26c15d2d6661baf0cebf86f1719786a202dab1b3adceccabcd5cca2d3e3135902440d14d93186607b144553383436a3ad2bb00b0e12f830896d22842b404259ec50c33010bdd86b3d257e6058d289a5e7e94b9bd688dab8212095fd191e05833084276cfabfd8f44917fc4d53a2004ccb353e1363c340d5b1e74c637fcf05c86c36c9704ceb85093255b14e835dc013b1af3dbd0100b79d3d348437da31f30613ad96e514840f2bd1668c93b68f69db02811cfe16964d5dd733');
INSERT INTO released_site.memo VALUES ('\x57b266728423b2e59175bd2d74c400ab6798594c', 'mailchimp/a1b2c3d4e5', 6939435182425612969, '\x01918123a5ae82248cdaea67209baf86d9df2adb10de9a88776961a550a2dbba8b70e18b9f86e10b9665e41f39180be4cbe3fde53e43407b7721054f849ba41da9b4f81628c3b153b95bfd9515d4eb2a0af1301db2bb5a8049b0dba69fd7cc07bbc09fc97a533fb87cea08fceed71de2c2d2e15df09f40a476235b4a1bdd7711f9ec76d1100811949bc0f37808f71a79dfd85db820b18b66d72004801a83284741a38f96f57f26f692fc1a8a7eddd7024dd36872889505e5a5d817fc2bc9e6724c2c8e3cd0cc62e6eeb9da61569df99be6f2f5e90707dd6a4623dfea5aebae85b28d7b123fe8cf1e4f672b42b898b6052c24cd1e73cb14b717606bc29ceac615cd11fc17b79e9f3fd225b4f422dcce3d17217c52cbe9576d');
INSERT INTO released_site.memo VALUES ('\x57b266728423b2e59175bd2d74c400ab6798594c', 'hubspot', 379912269644377596, '\x01206606b23570a2fb4c04d193894f450fc8161c37c5726765403f5c255b5845beb40b0f644d6f0fcc1eec60117f02487bfd331c45004868560abf71b153551e80a4bc28f8b7103f8fd3fe1a556d0d5b5035bde7abebdfab05b7a1cad573c014cf7c11699cccf454321d06870ce167cfba5bd83e12286ed58138bbba0a06154272b0df214649240c0dce5eadd0943d06f7afd2949b751a5745430d0daf4f5745cd69adfa58d017dcbb7c86427671eb69506be67a2f013dae52257082709da2193f1751aeda5446449bf536b8bc0ac8f0c11fc007764f407ea14703cbbc29d5bfa72bd94eafdb8e37126fb857641f38a5a0916631da5862cf05a91aca3ecd07adcc366de748e0e21b75f3288c38de8097cd2417fac1cfafcf45');
INSERT INTO released_site.memo VALUES ('\x9e5958515b49515970591f32559b8fac47588c10', 'mailchimp/a1b2c3d4e5', 3254315157831528569, '\x0156fdc070bb91172db76e8b8f38a3150c5be5946094302bcd96b31c555c127ac4b205e14b9af6fe2bc4d4018dd5b0eb23858dc45394fc985cfcb67f2720767a346853eb226ea7b84c4a357c6040ed437ed0d17efe0146f5e65f5fa0fcc6a7cbf68c4e23b629045e4d8183c67797e1b676e4796249df1cdb2be75f1414efd3269f4082e89452cc3f6785198ed9e188d9f24386dfbd18b29285167fdaaab21d32bfd0aae94ebc50aebd6c0098082f152dd53b0685ab277fc01ece5ee3a881eb15e6114e1d2c60306a8329790dac6c6f88c800bdefb2a1e9ac8ee847080b4fcb9c087407fa44d3d0600728de3221332fbe8178fc53be9f975ff835c27feca67fd5ed086087723c173dbb41807c857ecdfcd03d0d13f1775643');
INSERT INTO released_site.memo VALUES ('\x9e5958515b49515970591f32559b8fac47588c10', 'hubspot', 7613594719692961623, '\x015adbf51664de73cdb9494e55e5a91671a14149341ad034428ac1567c0d983afc03570344fde4777c6134d35fa100234ccbd9778d0cec01c604d9f67d27ca6303a503a0f2748d9d4f826afb927d887d591cf0f46eb18ae35475685603b2cbbcec8e8d217973b149f5de2c2122775df4482988ff6fbfc63824c3a9cd84a7cc031dabbb85645efc75f68b24a705e39b5cffd42a8e024677a74886ca1ada9fb0fbb0ae47ecaa35d57a6d94f24478b0adba1fa69dfc5264831f490e67929bc2f1efcc409d9fb0f01eda64de4d5891563b17649f79a495b494ddecf981c2b58e09d60255ddecf2fe8dff10b8c040768de35d63bf4cc3206f1e4d58ae7d12b9da10c1e13f43233c38122081fd00006c6f03087ca64b578ce7196832');
INSERT INTO released_site.memo VALUES ('\xf773fa67224c2aef7e211e49aefd3e35aba5c961', 'records at people', 5890844739371891873, '\x01e3ce6e187b411c8ca131b8735a9756d847a8e687cd51180075c28a89d45f966bfca6034181a3f76b0d5e5201e05478d6aa1ac631ab298420b408d18bfe2359d354c6a7377dded13892bdf6f40afdf33d58179def2b013a6d10593448bfb26a17923363a6675d9b46eb9d6fbba23242da794238e99e5aad5ea4e13bb9c7225c29072d0b903828547c14d3b1b38927fcec92163f9b9f8195098e17309d4bbc61c075b51af9c44b0b7dd8c5baa980ec240100e3ac1b0e2412229a06bcc0680068c9d79975cbc2e6be4a9a33ec9de647d5ae8b13393001117e250af1730954822fb467fb7eed0c2ab27dcaaaa3517e5f1aa8cde988d882e17c0ff52cb7f983be76ebd74602e94f738aa503fbf550620bfc9532b5d8f492e45cd65320ff0c0dab299c3a7913cabf12d1051a250a960bd41991e1a01705bdc58c3d9d940b8122ad6641ddc134fa45493b363458c415f9b499ebd8e1c5cf9fb39f6fd7a3ac018b9ca0b744f2fc9eb153cc9225ff480cd09a35785a31e58cb8628fa7');
INSERT INTO released_site.memo VALUES ('\x47f6057accc3f5f6926815191e228c9f987a6f18', 'records at people', 3941281242436335372, '\x012a420b34f485d7503613b6bb2eb4d77fff5bc91988bc19cd794930f97e88dd0ce3eeb1dbfa4b6e64660443e6581ab34053a0e84bda7426f81d23bdab7842dade9e1b252567106aab4996deaaedc8b8dc58754f66c8d1cbb498f8a552a6f63c09b6253fef349432791f35f65754fa20e43d97b3fa48c96606e59366ad584b906b8d70aa467c8ad9ceeaa39b2606fffe0e82d7cf98f8a5ee4e551256d4baf3a6c14254942e274c9c4e1ad718a46c276d1c95460bd2cbe855d69f5a8d3823324a50e800b3653d6af86fadccee7f49e229562995e05605b4a0fdd90ea3f753a55dd65449578bdb8b21b2489a394f11e9dea87169b81784b7fd0fc00e3a0a7f4d5ba36b013418346367b7d36e582227bff6fd2d0066c4c5b10c5a008372099f16ae2e62a4ad475581d389a8c51c32e174f66b97');
INSERT INTO released_site.memo VALUES ('\x47f6057accc3f5f6926815191e228c9f987a6f18', 'close', 2071084071093837241, '\x0143c0b23fefbf221a64391c184f7cdcda6116fe5416f008672ae8baccb7e2bbc21644300b359f432330103e4d80d21e7f28b9b3c9a0030dfde8c7f1b2800697aac3d051e412c7a38ade52fe0f39e0f8e68989e12d20c292b61e74a166aee9371ee8a7d23edf4827bb5436460c9565d74aa6ce6d0f6b6cfbf43da2ab2e9a7b3b328e8223c46866d12506674481fd947fd15631e6b6501c8bc3b0c32828034c355611e106b89d984018612150b2d990055f607da3e9a02781e7eb6de4264b3f809b639efa293b1967d486661a646087bd4e12746af7b7ae49c179efbe012364bac8ebc783c46e3b88d32f507a2e25a136b4df10e89044e5d7514ca460a79cf8184e598f');
INSERT INTO released_site.memo VALUES ('\x7afa09b1847ea1a0216a773051d36e91a4e1a2ba', 'records at people', 4175154548368644183, '\x01ab647a72a4e0764d89aae83fd518e1ffdfbf2865765ea16319621ed2b9c62b6393b31ce7fb6811964b702af9d6a36cc4b45d16c2f312bf422c09ee683d8c3402ae24ee82d56fa2dc75455bac3989df07c6d5f521bbc727ff3f6ef022cc3ada573e15177c77be9b5ae1cda4e23c85ccf8897efa212814f53df95797fceef866770749a7c66a29130a939d748d8c733f8f279277fd92157c735594bd6a67436c27fae81e83f69455dde0f517cb86ce6910105e6b22ab53bb9bea7982c26ca5616abd93980d644ab9ecfc7c55ea359e0bff6f2dc1410bb77a03a1df488aecb54aa9462c6cbf0810dae68af777df4bc1a54659a35ce667a9b0e2dd472ca1743a1703970bcf425ed9f07884f3ed0da1b33b5aebd7862a1915efe5028ef51d4d21d4c5b4b4994bbcc28ffcc42d50d754c44cbbca');
INSERT INTO released_site.memo VALUES ('\x7afa09b1847ea1a0216a773051d36e91a4e1a2ba', 'close', 4348550073606022354, '\x01f44cbc70ba501d4462dafbc14511f8347da3b973b8205a8643f5401c033a9a3558ecb17c89858b904e2f2be39fd5464dc1f1a44def12d584ebc5d94a920da7d3deceec658be6fe72fbda5c45064be0000eb2036a24670d8c91cfc69ee1d75a4b40576a00e106aa75a80eec5e594c457e2efefeca88adaebff43d679ad27559e169f5282c7d590bc33f378a9122a5f49c11be936aecc57c65f5aad685828cd60205e3c6e44504f1bf9a44a6e0e1abe4e31fadc37dec92bd2218eeacdc689e1179a2f35e794a3f4e2bbaac01d106c68c960789e43fc87176021e739e739820adc1070b616e70abb47dac3be18132fccbdefae34ed74af01e22b27efa24655bf6625a51');
INSERT INTO released_site.migration VALUES (1);
INSERT INTO released_site.migration VALUES (2);
INSERT INTO released_site.migration VALUES (3);
INSERT INTO released_site.migration VALUES (4);
INSERT INTO released_site.migration VALUES (5);
INSERT INTO released_site.migration VALUES (6);
INSERT INTO released_site.migration VALUES (7);
INSERT INTO released_site.migration VALUES (8);
INSERT INTO released_site.migration VALUES (9);
INSERT INTO released_site.migration VALUES (10);
INSERT INTO released_site.migration VALUES (11);
INSERT INTO released_site.migration VALUES (12);
INSERT INTO released_site.migration VALUES (13);
INSERT INTO released_site.migration VALUES (14);
INSERT INTO released_site.migration VALUES (15);
INSERT INTO released_site.opt_out VALUES ('\x403c60d6085fe8ef6abd460c772cd78185358890', NULL, '{hubspot,mailchimp/a1b2c3d4e5}', true);
INSERT INTO released_site.opt_out VALUES ('\x57b266728423b2e59175bd2d74c400ab6798594c', NULL, '{mailchimp/a1b2c3d4e5}', true);
INSERT INTO released_site.opt_out VALUES ('\x9e5958515b49515970591f32559b8fac47588c10', NULL, '{}', true);
INSERT INTO released_site.ordered_destination VALUES ('orders', '\xb84df04c8e72d47fcb49c7fe038825029dac4541');
INSERT INTO released_site.ordered_destination VALUES ('person', '\x12d10ab033345d176a477cb1ea4524cc9ffbd564');
INSERT INTO released_site.past_erasure VALUES ('\x695e4bc6a536eda749feb689ce945dd095eb7125', '2027-01-04 20:23:04.449615+00');
INSERT INTO released_site.past_erasure VALUES ('\x23bca08e55d8d4fee4e6b1f7170818b992e258fa', '2027-01-04 20:23:04.449615+00');
INSERT INTO released_site.past_erasure VALUES ('\x98f6e8c37ce41776a5652dc8846ac971ef3e6512', '2027-01-04 20:23:04.449615+00');
INSERT INTO released_site.quota_block VALUES ('01a2e25e-894a-7288-aa31-a77aba6d8207', 'hubspot', '2027-01-04 20:23:57.077271+00', 12);
INSERT INTO released_site.reindexing VALUES ('00000000-0000-0000-0000-000000000000', '00000000-0000-0000-0000-000000000000');
INSERT INTO released_site.revision VALUES ('01a2e25e-baf7-742e-ad73-6efd85cde62f', '2027-01-04 20:23:09.12246+00', 'user on host', '\x018dc5093534dd64861f33918b53b1f656f326a2b2c739c6ce7a8b497d034c6b5a0316db430277452fc817a2c4e872515646a871267e5fb03d4a66a74a693013a8e85d8f65c1f28c28953dcc74a914c9a78693e5146a31e0cb299ea12857909468107912f2397388f5b9eb6c99f58802e73874c7ad');
INSERT INTO released_site.sample VALUES ('2027-01-04 20:22:55+00', 'crm', '2027-01-04 20:22:55.550641+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:22:55+00', 'hook', '2027-01-04 20:22:55.550641+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:22:55+00', 'newsletter', '2027-01-04 20:22:55.550641+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:22:55+00', 'offers', '2027-01-04 20:22:55.550641+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'crm', '2027-01-04 20:23:00.562934+00', 6, 5, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'hook', '2027-01-04 20:23:00.562934+00', 6, 3, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'newsletter', '2027-01-04 20:23:00.562934+00', 6, 6, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'offers', '2027-01-04 20:23:00.562934+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'board', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'files', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'invoice', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'leads', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'mailer', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'orders', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'person', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'register', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'reporter', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'sales', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'welcome', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'board', '2027-01-04 20:23:08.512298+00', 1, 1, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'crm', '2027-01-04 20:23:08.512298+00', 7, 5, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'files', '2027-01-04 20:23:08.512298+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'hook', '2027-01-04 20:23:08.512298+00', 10, 3, 5);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'invoice', '2027-01-04 20:23:08.512298+00', 1, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'leads', '2027-01-04 20:23:08.512298+00', 2, 0, 2);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'mailer', '2027-01-04 20:23:08.512298+00', 1, 1, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'newsletter', '2027-01-04 20:23:08.512298+00', 7, 6, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'offers', '2027-01-04 20:23:08.512298+00', 1, 0, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'orders', '2027-01-04 20:23:08.512298+00', 1, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'person', '2027-01-04 20:23:08.512298+00', 4, 1, 2);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'register', '2027-01-04 20:23:08.512298+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'reporter', '2027-01-04 20:23:08.512298+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'sales', '2027-01-04 20:23:08.512298+00', 1, 1, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'welcome', '2027-01-04 20:23:08.512298+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'board', '2027-01-04 20:23:13.006918+00', 2, 1, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'crm', '2027-01-04 20:23:13.006918+00', 7, 5, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'files', '2027-01-04 20:23:13.006918+00', 1, 0, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'hook', '2027-01-04 20:23:13.006918+00', 10, 3, 5);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'invoice', '2027-01-04 20:23:13.006918+00', 2, 0, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'leads', '2027-01-04 20:23:13.006918+00', 2, 0, 2);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'mailer', '2027-01-04 20:23:13.006918+00', 1, 1, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'newsletter', '2027-01-04 20:23:13.006918+00', 7, 6, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'offers', '2027-01-04 20:23:13.006918+00', 1, 0, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'orders', '2027-01-04 20:23:13.006918+00', 61, 0, 60);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'person', '2027-01-04 20:23:13.006918+00', 4, 1, 2);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'register', '2027-01-04 20:23:13.006918+00', 1, 1, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'reporter', '2027-01-04 20:23:13.006918+00', 1, 0, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'sales', '2027-01-04 20:23:13.006918+00', 2, 1, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'welcome', '2027-01-04 20:23:13.006918+00', 1, 0, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:00+00', 'helpdesk', '2027-01-04 20:23:03.503915+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:05+00', 'helpdesk', '2027-01-04 20:23:08.512298+00', 2, 2, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:10+00', 'helpdesk', '2027-01-04 20:23:13.613325+00', 3, 2, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'board', '2027-01-04 20:23:15.660649+00', 2, 1, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'crm', '2027-01-04 20:23:15.660649+00', 7, 5, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'files', '2027-01-04 20:23:15.660649+00', 1, 0, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'helpdesk', '2027-01-04 20:23:15.660649+00', 3, 2, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'hook', '2027-01-04 20:23:15.660649+00', 10, 3, 5);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'invoice', '2027-01-04 20:23:15.660649+00', 2, 0, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'leads', '2027-01-04 20:23:15.660649+00', 2, 0, 2);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'mailer', '2027-01-04 20:23:15.660649+00', 1, 1, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'newsletter', '2027-01-04 20:23:15.660649+00', 7, 6, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'offers', '2027-01-04 20:23:15.660649+00', 1, 0, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'orders', '2027-01-04 20:23:15.660649+00', 61, 0, 60);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'person', '2027-01-04 20:23:15.660649+00', 4, 1, 2);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'pipeline', '2027-01-04 20:23:15.660649+00', 0, 0, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'register', '2027-01-04 20:23:15.660649+00', 1, 1, 0);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'reporter', '2027-01-04 20:23:15.660649+00', 1, 0, 1);
INSERT INTO released_site.sample VALUES ('2027-01-04 20:23:15+00', 'welcome', '2027-01-04 20:23:15.660649+00', 1, 0, 1);
INSERT INTO released_site.schedule VALUES ('leap-day', '2027-01-04 20:23:10.523671+00', NULL, '1970-01-01 00:00:00+00', false, NULL, '2027-01-04 20:23:10+00', '01a2e25e-c1bd-7f66-ab86-8d15878e3624', NULL);
INSERT INTO released_site.schedule VALUES ('on-hold', '2027-01-04 20:23:03.513419+00', NULL, '1970-01-01 00:00:00+00', true, NULL, NULL, NULL, NULL);
INSERT INTO released_site.spool_key VALUES ('677e7dac77bb5231', '\x017dc59852e72bb36b93e09d2dd0f597e6743d6df91c554bd1d63ed15a28e6cbe9123694eb3f49ae0881154893b0a8af3e5ac9cb659085939a1ac646f22f70958644814344e310880ee07f4293fd945399e441929f1ac542c463e4b1c5');
INSERT INTO released_site.spool_key VALUES ('b95013d630199d8d', '\x01547165f61f73e582c18d46c381da281f55afde7898f7d7cbfd20962aea1c74d9b98e7a7a9290baf570dca1072505ade4be5af2f9426905aa67029197f3033a4784f99310dcf1af5ea2cf58e098eeab61e6ec9a3e0f3c6fc5e934e848');
INSERT INTO released_site.spool_piece VALUES ('7319e389-2484-4bcc-b749-82b7524ef3ab', 0, 1, '\x010092013c72100a9faac052d8a87d63c9191240b53c16d147f145fe0c6427d22379a432333d78a118b929a186fcaa1acad9ea0d70556ccdf3a0c9762f07bbbd1d8291e5e7e23cbed062f55456ac067fe90546fd178083d76b89ebff64967dc175eabb5be24c8f2916e3c351b4cac5de8b3e0950a22d6d2b6d6c51402f37794d3ea802f05dec731a6ca665e097bb0154efdf532e9f720f26314e9cd961749be4e7128dc4baa340ed824abd10aa62b835f3e5debee5ae898ae9f672060d94e90a9c4f5d033641551c787cd303059596b98ae679bb0fcea19d521207acbfd5017dc5ee68405de666e18c60bf29d094ee8bffc470a90984c3e4b6cf0986748b41625667ada429fcf23d3e39ac6f2a22f027d5fa242c83bb0ef4b90d91fcb5c558abc764e2ed62cab0013bc039c37e1c9c22e132c78ef7628559ce1e23005f965b295364d1ef84e90bf221689ea5386abf7ac4147e72c3386820d870268f47795cf4990fb89dfe033d1fe088b1aa37d26e9ebce7145893a48807b02fbd8b0cde680a4582ff15f54d610db84d595b9dc06fa44f63a37f8f3f8e0c3db0a53607b98c8e2dbb3d50fc138ce852765a0dc4840ed5c8186fbbd0464413a11e7f8a31f445aa9d0d8c7f14de20e2ae15a1c45bd787cf7021cb93566e9f29dfcde691cf1b5b4dd27d01df3805ae0a147b6cdecbecd93622ac17cb630441090e8ccf3f31e8db788ba6ec6328eb65884d3ba01751bdd55474d8779304db6229b26cfd5cb560529e031880065cb770f3d3d32b0fe937bf00d6f803ef5178f7b57b034b076fb2e1a1700f92b5f4c1795712d74045b8879c5ec7e57567d364bb03efcd8fca842846a164e09f47366beb0653a3f857d9344802f5e636e01efde76b671ee6b7eef723a7c2700b510b7638be4bf34359b644f1d3ff7b4b04bab54941da38f6dbbebb2a581e49742b0b9788d37cb03e701ed7ce2b2dd4079b18c583ecf7ad763b0863166a91b9aa65acf7291184bfa54831bf78add4c96714a2f0faae3b996c81dfdce9c719e9110d4d7266bbf3e097c1e238eaddcecf8fe52396d62c003e14c1f1129b8c6a1dd01e5f2873cec1b13e958418540712d3ba5f6bf06b1da962d9013c4f3dde1959e7714c8d75e0c00c4c5007afc0caafb922d5cdc79a2dfab3a6ef35fb56809f6cabfbfe6fef3af5a52ce470406b0fc6bde6bbf745b327ab038c95d77e3c31ef916ac7934b03e86a3501b25379fc59a401704385196a92cad03d574cd746', 'PostgreSQL refused a row: CheckViolationError', '2027-01-04 20:23:15.629566+00');
INSERT INTO released_site.step VALUES ('01a2e25e-aa2b-70b9-a176-84001ddcc766', '\x6230091752f0c5199203a1d6ed385a862209dd2b', '\x0147062d510a740b46381449c41ebe6d8a5ef6ee8cee1e230326b4a8dca45b13781943996c42afd1d28744b30f49eae1665b');
INSERT INTO released_site.step VALUES ('01a2e25e-aa2b-70b9-a176-84001ddcc766', '\x000c91fe576707c557865acb5cddc3be4ba06f87', '\x0199abf26c7a7acae17987fe72571a7a5b7b6d080e1d784d6aa4b402bdc736cebcbc001414c1968066d1785c88838565f5925e69104bab5bf5c26bcafda1c785cfa23a829731bae206a95faf7c3c857be160319293ea0766acacfcf3ba46a0aab68c77eaeced4c86ab6f1bfdb1bc8d6cdbf14995e6020d0fd49e01232f1b77cc1f9c79d5590198a11cd972920468c76bbf6f8c2069597a511ed3ec6abd8a5ef787035baba2337b22f3841c4bd81e');
INSERT INTO released_site.submission VALUES ('01a2e25e-871b-71ae-a782-c5639d9d31fc', 'contact', '2027-01-04 20:22:55.576775+00', NULL, '\x467e273c78f2404ffc9cdc4efd3dcb732ea1ad59', '\x79146b1bc2e74be57f0b5eb0f74394980cc8fc6b', '\x4af76b122feceba614d5592093d6f12e53c49d02', '\x010ea4bbca717507aa6259a34db34c786ac683f405ae5705f2b8b9032323dc82152dde59d758dac7830f4c2a22514a9e921a25b0f6223af527c650d745f0282fc2b6878460e53e2f7e56682e5968f75b46567fbde8577b060c6d14bae95866cfe8e68fb77cff689727043709e6366fac35d4a6ff6fd5feb9', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-8836-7fb3-a836-74da55084c03', 'contact', '2027-01-04 20:22:55.80568+00', NULL, '\x610d42f5ab5845063fe156aedabdad781f4431b5', NULL, NULL, '\x01cb917c1b4f0812aaba0a3d785867ce436b5c563da265405a98ecc0ca2366616035d4be4761e7e05b23efe9cef9353a21b1cc8a6b6f32ffdaf99bf0a7ea355186f9e903c9af2534b27449e1e4cd05e31684729b0adcb21e9921dfcaaf8c2263307e93ac45b75777e57ec2a75101e360de3e17230f4598811f6c919ebc49390fdde6e1fd1cc01dcf91a3870af1e195943b0d0601aa4ea7d6e9fee35b6c1d3b55588d2b54ae126c913246f9608487d0c02938fb68ed70ccf9ac7e386c9679d6f323b5667cca04340a801aefdc2045428b783640b1f24dbdec332ba215310188b499bc2d9f62576dc209815b07c30b4c5d9f32d790c571bbad3a18467c01343fbba0da39a3', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-8879-78ec-af80-9fe30c01c01f', 'contact', '2027-01-04 20:22:55.868779+00', NULL, '\x247dbf074b1066fef7325c981d7e7144e14702a4', NULL, NULL, '\x019f06755903f4ec5a6e2ecca26ad947b5e27bfae56ab4721ae9acd775d2b3fde24a20f9ba2a462f795043c4a6da772bcd4d09d024d636dbed1b7dc0c25e4be5d77c214f058e120d652026f4430d199de53647729e31b00a8f06b0c3c50e98eb616de75f16bf8a9d32dd0bc449003ba4b795ce97d3', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-88b8-79f4-a9a8-bc991e2516a0', 'contact', '2027-01-04 20:22:55.928897+00', NULL, '\xaa2b4bfd26b0810aa014f3c7c78f52bea759147a', NULL, NULL, '\x018118e4d3c22562a20bb1541df24c6a2d3e697635d182254ae476445e3cdaf5227a9070c6edd5e6b872d0489f71acbb570c9ad239a29a0b8adeb7938a28afc7272bfdfdcda0c68436a11f659b31545141dd7b232f401f788dce9508dc25be74e4a293cf9635423ac37a0898f4a09d253903', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-88f2-70bc-a056-c7f5af1300e5', 'contact', '2027-01-04 20:22:55.986398+00', NULL, '\x726bb504f028b22b11230cedcab92ffe50d339c3', NULL, NULL, '\x01e4fe7963dc2ba91b3689c733b3fbcd37baa90196e2d3f7e12c11c658d3002c1d7531004ab87108b02434d8c4c5f99168cde935de14a12ba04960edc4ca04349deeab34a34865e96ff547faa95f365d5818842653d82d10bfd2933afed99ff395e22cb1feea56d0f72c7a259655a8856524c5eb543bb2db32e2d4b11f6ee7f380e677b2ed342913d65b91d7b069141c7a5422720a6d598b2435f337', 'honeypot', true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-88f6-7945-a4b1-8fe4bb7f4d5f', 'contact', '2027-01-04 20:22:55.990817+00', '01a2e25e-88f5-787b-a802-f24407155089', '\xe8212519ad46d2a81cfcfc146170e4d573a16c2f', '\x6312f0b32edef692b62f07a288527ce6e6228dcc', '\x467d056607ef01abd63b94cbc61ee81035446b28', '\x01fdd87dae51ab35ebae852d2689e304f307a2da5accc0ecda6612fe172177e339a5ccde09b998d21441807034e1272f508bb599e3f0725914aa52bc028f596415810fd7e22146169f17a3b6def5da3215bd9a47', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-892e-78df-a2b9-324e5be2f2a1', 'signup', '2027-01-04 20:22:56.046833+00', NULL, '\xe01b15fdc5cbd69a69db359c8f30e8f049214281', NULL, NULL, '\x0132d987ad87765de1730ac2126e01c5ca971b9547fb748d0ce5d3b7240e3a799fcefa7145a2315cabe659f15cd5ec75804a4acf063ba04740c12d0bd3ef13b3f83e25e8097a0613ceb3cd176fea2b418441e9f35cb6cd4202a8da4196dbf3dbc481d0c25e293a61daf129a75364', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-896d-7d43-a0ac-f96e5eeb483d', 'signup', '2027-01-04 20:22:56.111528+00', NULL, '\x403c60d6085fe8ef6abd460c772cd78185358890', NULL, NULL, '\x01443e1b7c26b505fb047047363f594868786b5abc7b1521ce316888b9ff8501b4372ece2dac21251f2c1d86ea515305b27aea7cd35ab9b5c859f8c008f237b55960772b1664886f7f3453e9e8c6906077a4b8aab1a8cbd81c2c745f6eafde8d98500e01dd6421155ae114f6', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-8a23-7325-a32c-28333c32bc6d', 'signup', '2027-01-04 20:22:56.291454+00', NULL, '\x57b266728423b2e59175bd2d74c400ab6798594c', NULL, NULL, '\x01a69ad0f93a834d637af969f703be4c566ff9852bb10242217ccef8fcb0afe65ae9a7ec7b1edbaf5e60c8bdb38fba4adb2b35cc837ebb0f7718a275f561fa16b4ac54fd94d33288e53e96642662946a7ce37aabc96dfe42f617dd9d3cc7774997999ee70484e6639456d603', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-8b06-7818-a17b-818c790e386b', 'signup', '2027-01-04 20:22:56.518802+00', NULL, '\x9e5958515b49515970591f32559b8fac47588c10', NULL, NULL, '\x01d6069a8d89fc2a387100d42a3d788f1cdb7e608ed65156697f0d4da2b654743e3d2e28db8197810d852c43c84e73cf71fbc769f4218df3b161ed59b23ef42e93197a9c059b7f22a73b65e64b0914ce1e15fd43c72fe4327ff34969150d96dae02e24b9ab4b0ff0ccb1242e', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-8d53-705d-aed5-5745cdacf63a', '_opt-out', '2027-01-04 20:22:57.104958+00', NULL, '\x403c60d6085fe8ef6abd460c772cd78185358890', NULL, NULL, '\x0138c1490aabc03e7d29122b0d606ebd82105941a953361c305476c53c5bf4b4193dadda5a48636d653f9c205c2cec32bfe034b48d13083b8f3eab0eab97e05a41633b411fe4aaea40278744b56ea79a04ec', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-8fd4-7183-a8d4-f9e22569c004', '_opt-out', '2027-01-04 20:22:57.745302+00', NULL, '\x57b266728423b2e59175bd2d74c400ab6798594c', NULL, NULL, '\x01d8a36ea11cfe564a01b7e69953cc37391bff43cbdcc0fad5a594be5ae8bc698749c222467223be9643e1d3a3cc21ca34c8dadd24c7dc1067f23770577d93a580ad676805a2745db8bc4c22788bec46c955', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-9125-7a01-ae8c-b6839c55da65', 'contact', '2027-01-04 20:22:58.085946+00', NULL, '\xa78ea6be0aa0a2926bc142ffbf7ff5a42fc97489', NULL, NULL, '\x0117079b577691adee7bdfe3ba0fbe604b768caccdb9d0eab0da04c36768d71b75d1562b3327ac117db733cfb95b08f88df8078c5eb21a71a18d25456eba6bbd21cf665ea1c83dbefca7acf16800f384258d2dd2caa7b6eb0a7f2df4725052699d46f371d86be97ec4c9a91b', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-9db2-76d3-a869-4fe88e40feb6', '_opt-out', '2027-01-04 20:23:01.296489+00', NULL, '\x9e5958515b49515970591f32559b8fac47588c10', NULL, NULL, '\x01b8258834f96a64356923f218483182155fd7f2ebe2693e9b965aa365bc280e8a9296d3c4f7eb3a99a91e20ee24f365f1a7eebfe00870000258a698f032fa29ae0e0757fe77c405b18fe9991f9b530653b5', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-9dca-7ca3-a613-1a083e7c53c8', 'contact', '2027-01-04 20:23:01.323174+00', NULL, '\x4389c9e1d884957c139b13782d54c7904784d019', NULL, NULL, '\x017efdb5ebd93ccf516919581ad15c663102642936c026efa786c2f6a6bf50e4a4187110419fd54fc9e43533b356e8b449e89e5d215cb5dc2c8817d2bce9270e943fd9c34571486b4193eb7fc1b6edd9b69bef4c7538fdfc990b6910b7f2cbed7325302823c5349329', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-9dcf-756a-ab3f-345fffba646c', 'contact', '2027-01-04 20:23:01.327738+00', NULL, '\xd4b40d17b2ba37eb8a58c4a8643cb0df39e6e1db', NULL, NULL, '\x0184d7ce90f764a0a5013d88aa75e858800ac104c75a1f099944ef34945aef1219d945f97c4231a70ec3beb82123f40aace993ba4538ff28604589eb58eb17f551370145c38f84866e8bc46dd03eac242e2990dc58ba54bacaf0870867bb59376b5a9f4d68db0fd938a6f04da6d104c5a436bc3b86344a63fe7da8ed1674ab0f0e6f758f6fe61c8ee4f27348bd5ae5284e2f5dc055b5088e856e44e7de1bf08aeb4999582d1556abc291d49a4fe0732c5d6649d6a273538f3b66f8a418032e4195fa193af10d37be171796a6cf519b94ec9887348e9457150ab89a0e6d99771f33c6c6fd9a0b433e03cbceb044a32920bf352a271293a76d6ae0ddbf0bfb850dbe7872ac2f490c', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-9dd5-7a4d-a16e-fc628958c825', 'offer', '2027-01-04 20:23:01.333974+00', NULL, '\x403c60d6085fe8ef6abd460c772cd78185358890', NULL, NULL, '\x011709f1fb857037c91a40b883b1ce3c63f4df5b2991a6903061041c55fc31f868be6165dcfb5e44282a8e1a4027a70b915adeda9a9bbe2ea1cbfe4522a94dfb86bb4e21b56956ae8a1230b8df0505f1eff5', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-9ddf-71e3-aa63-a700fd8808d8', 'contact', '2027-01-04 20:23:01.34479+00', '01a2e25e-9dd9-760f-ad3a-51bfe98f6a2a', '\xd990d6316a35184507c429948995a7fc7cd89f11', NULL, NULL, '\x01319480a20e944d0652848f0a838b791a8c59e48f267274e04c6f449d1936c70949817210031631926a2a82b90481dea0f0253fdd98ccbd70a9465eafc1b9be61b569681c6967beb3d7f2f1fb6e79db55c027473dfbab4aac02dac6db4da02eda9748d24d8fc813de', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-9ddf-72c8-a773-afc4ddb4ee89', 'contact', '2027-01-04 20:23:01.34479+00', '01a2e25e-9dd9-760f-ad3a-51bfe98f6a2a', '\xf6497a2c726478ada49f7d4498885a5dd34786b9', NULL, NULL, '\x0140a652ce86374ea2a5ea3313cc2eb501fbe8e607019ddd68d3cb8434010eaa36f6ef14c0b7a7a14549edbff43473a18d223380073001f82a3d2ffdb65a2c1b5049cbef5c5714aa07f253132c971f72cd4161c147a4ae991d79b4485c110e9825f5d75dd5847662f5f3abbc47ccc1157c02', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-a64d-77f1-adfc-99a70fd4a044', 'order', '2027-01-04 20:23:03.538626+00', NULL, NULL, '\x1e32101d2b09b0a567bbc88104fa4021324b6f63', '\x3400ec6e895e29c009d516a77115d8f173b3a927', '\x0116d550f710be967faa5dfbd6e6858ced3c89bc5a54d419b9742264b9c8e0ea4d9c3949e14c113b7a73b0cbb56b168515b08977a9dea095ec8e2493b788ed135eb7e6288633dc1d', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-a7a7-7e61-a29f-94213b3afd56', 'feedback', '2027-01-04 20:23:03.848218+00', NULL, '\xe36e36e7963e6d52379ae41dc902d03647fdc185', '\x2ee817fd59d23411de7aecda166c103438366c90', '\x125f96074acd1dcfbf40a05de5464656818e112f', '\x01edb2a596e506e99f86c691f99ecab1d7d64d187e0e9ab7e0a516b2115a021a1298be31ec3bdaaff18488d6142bf44517ed5e1d1e5189ef37dbeb0b37774bdaaf33c4319d31f840f5327f31c28cdcab206c66aa1926b67fa468dedabb35da36002a549b0c57ec9733c9b79eac755dc2154b38fa6f', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-ac3d-7dc3-a2d3-d113c253d875', 'prospect', '2027-01-04 20:23:05.036617+00', NULL, '\x7afa09b1847ea1a0216a773051d36e91a4e1a2ba', '\xcb4087fd25780dcc865b996c6fb85cb9d320426a', '\xb7cdc5cd3c60bd35f6ebafa83cf4622186f7fe47', '\x0143898f48ed72c5fa3c9450ad0a3024739bdcf5661739d5746660ed7893b48a38055c3f62ab884f7cb7e38473ade6b4124e3f721ef942cf333fbb1f750840843d5fe82330fcc2e84c8d9c8ddb6ddbee715f7a4220eabbb4b218ff03290d1b50ddc7abd80b57002e81fe5a29186b22', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-aa2a-7fa4-a9f9-94f0aa15649b', 'invoice', '2027-01-04 20:23:04.491237+00', NULL, NULL, '\x407b6acff3bef073350b1489a4980531015d0a8f', '\x9f402fc26ac1754e6bbc1c23a0bd3008b2ad99dc', '\x01a28859e78d552b1ab9287a30b756c688347cb90c8e99cb16daa3664fe1d7fcb9ec0db1b3f99ad0967975550f565e364b5422c3852b229f9e168d2c24069507cfaf2cb04f53dffd1bbed04c59', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-ab85-7141-ae06-85846b4527c0', 'receipts', '2027-01-04 20:23:04.837229+00', NULL, NULL, '\x59c61be2f58af82d21ec5f922b3a563231bf5927', '\xe9978355445b5d956c8839343f9c4df8541fa287', '\x018567f28e04530269697585e700ba3b02b4ac52b2b86333bd973b1cd748fd601e83739baae3a07098c622b0b8a8674e28664ec5a8110a394eff7c5f27108fafc6b6', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-abc1-7f18-a440-9c22dcce0f86', 'member', '2027-01-04 20:23:04.898154+00', NULL, '\xf773fa67224c2aef7e211e49aefd3e35aba5c961', '\x3e58fc2ab890340685581c20bbaf83f80dda5a3c', '\xf5898576be0e5a187ca9a9f2de4482350435670b', '\x01bf8bfaf5a051df79dc5d479b6c4cb46971a8879b181de5eb97bd536f3a7dc7d4e0ea591447b6a316e2132f96b54f307cf78a4f49f135150fea04506eb0a6267ced429486ff9448483ae1b9541f0c86b1f4e2b570fcdd22ad860126240efa32b5f26baecb865c', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-abf9-7f36-ac90-a16746bc6127', 'member', '2027-01-04 20:23:04.954218+00', NULL, '\xf773fa67224c2aef7e211e49aefd3e35aba5c961', '\x79a8d2a2d37796f463a557091d2e9d1d060354d5', '\x7ad6cad8207a11e141663b87c8a7f48ca4665239', '\x01515f6e772daa2d20ba85141785ea4d57193f4e5cd54f921def425b8eb3a8855a5274f532d8b6580dc80c9201ec03af28cb9bb7376687bb4f74e6ba12869871eb0895bddb50952e855072d79f8fbffa76c5afd2083b381a84f2e9de559036d3498db309ad3c59', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-ac33-7bdb-abdd-3a1c84fe3c46', 'member', '2027-01-04 20:23:05.012591+00', NULL, '\x47f6057accc3f5f6926815191e228c9f987a6f18', '\x37002f7a3d40bfdbde3f775aecbfe3599eb24842', '\x0c1d14e597708c6fb46c4fdce55847f7fd0fea21', '\x0183df19ee691137c8c7c4e7a361c953444385602461d981ef9c982ef6d753becd8267eb4d91270dbe612cbf46da598b9e129241713109e41834c3f7d2bbc3e0d4816d57c150ec830ff3ec8e280f727596258929876e9e51b9aa35d4d1f945a66c77df1c33dce0d6961616c29f6bde7a840768c886fed429c82779', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-ac36-7e1c-a8e6-83a00ddebbb9', 'prospect', '2027-01-04 20:23:05.015057+00', NULL, '\x47f6057accc3f5f6926815191e228c9f987a6f18', '\xd2c5bb8bbf33898d6276a97ac7d19330a6cebee6', '\xff565b0ad127e4e9ad0d5576cc8d9ff52ce8047f', '\x01fb584680c898f384e94208f1c270e3c30d0e4c8462d8804172b8cdc1a779abea02af0bf8b66f541fd05beff602e5fa2ea05b8904062aed979de6f0c3e54223567c0ea3f8616646114fb7aff56224a7c82e901631334b18f18b02d5b4be6d1bff406be8f563a5dd7edde8f5', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-ac38-7f9e-afb1-4ca1fcf66475', 'member', '2027-01-04 20:23:05.017192+00', NULL, '\x7afa09b1847ea1a0216a773051d36e91a4e1a2ba', '\x227dfa54c2cf4692852f2ae4e2eb3112528c08ae', '\xc08f79d3ddfa702ef19b4d76740c09cf31efe1a9', '\x015306e1b9f3c2809a7c499e64f6ccd2dec25e92669819e023b541a093a70e4f46d31169a6207771ed8b189065f6a6e0e67d5984a1506e9724f8e323675cabb16a4b130fc17043bcb4d8a01f1ab13f912c4ad5b49d9a39819bdf7c83ac59ed887e04ef03580418a2519d6e84dab0243a085d50b389ba786aa9993349b2b7', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-baaf-7f71-affd-a81d191caf43', 'account', '2027-01-04 20:23:08.720363+00', NULL, '\x9e6953366752691ce50fcf59f7f1e1ad291eef31', '\x1337c0059ff9f481eca6ab86a2c78cdafdc8eb3f', '\xe86c13c96f37aab650dcd10bbd27d52fe439caed', '\x0168ed359dfac2fa6c20b22e967cc02ad3768b2d5f35c26c0eaeb000a209d02e3209ef827d8e426c5fc009a2017c7eae39628696f4dd35f76f587480e4a596787a3cde40c7240b4f18b8f5b2d3de3294209eb58ef11a552ef8f8718d63f750f4a8b63b72b2d8fe5e3daa69cd67528c6d01e9', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-baf7-742e-ad73-6efd85cde62f', 'application', '2027-01-04 20:23:08.793448+00', NULL, '\x0f677694d258ad463047d03f5356d2d39e56382c', '\x1c8452517b0547411953494760e4e16e68c7a183', '\x34360b1409e437074fb2007624a0d99ac18d4c89', '\x0106da3278db5778fe037f7481902616928af4cdf105deb06828e333c96617ac73757b2745987ae947b0eb702cee232d2fe72776cb04b1c1647bb591292873a0b2562be6b7975166120132c702125fef172477ceecfbb2339bdb5ee2df5a76778c16a6ea81b32da8155903bcf20abff0dcfa52e47ed8e9', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-a728-7cc6-a277-7a675a0a0b87', 'question', '2027-01-04 20:23:03.72145+00', NULL, '\x8f4cad8bc77f8dae5ef35b626a08f6c2bd6ce30d', '\x3337b60e1eb43baae3f0f53143b9417b0e7ff7cc', '\xf764c674e6900288d592bd51255563567e35373e', '\x01dcec4696141f7c3f67d347af794fa3ff349af682c7330ac0ccd108a8d47a3e7fe95fbc5bc401d920b6c5752ad1822fdcb524ccdebd96342380dcfa842c4f265de11a19dae421bef675206cbe29e58ae122cb5175052d7937853d2feb9ed626f952ce4df9051052886ca9e0adb6c21f312e', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-a76c-7b8e-a60a-9ee51d3a5edb', 'quote', '2027-01-04 20:23:03.789045+00', NULL, '\x98afbc63456b302c531695f6bb49cdab98e9a9b1', '\x39f8f07941152c3d3d7f486269a1dc7bb88cdfd9', '\x7725bb12ae990843f460b16cb116b4daf052d3af', '\x0163706fb21be1c62a8ac389b0b28c072ac54f4c7298076547cd235666fc33d51b79eaba46218539b6fa0ae9219d779cb7382e7bc36a171307fa996556eb06368d8895fe0a0c658daa4f135c4027813e8e7a38f44a863a1648ca84402f8ceaf5f956b70d01b1d987915e89904ba59c16e93adc3b1d35a504fd97a244427530655a15822f', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc57-74f7-a8ba-61b025cc80e7', 'invoice', '2027-01-04 20:23:09.144001+00', NULL, NULL, '\x6f89aa3b2a23815d36efdab6eefed7cba1c25cc1', '\x255e731bf6a5a64f34798ab2dc90962d7354a9df', '\x01c2d73b2847a41d3a47d52dc5bedc7a036f042078a39faf3482100add8084dc6c0e27fe0b4bc23aa69cd90d91204231cf8cc2d9ab', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc61-762b-a6e2-66919d3d5ba7', 'feedback', '2027-01-04 20:23:09.153564+00', NULL, '\x9a20c8348c2bde499ecc489d4e13129d5b150d78', '\xaad99a6ee5df5dc7bf0e47deb84205ada815e530', '\x6c8a6236d6093d4e75d382f80d0efc3ce0874e85', '\x010140ed004b984787f4aca807a4114591f5449481f2915cdfee565345c8eba3a74c07c7c972151162ba751837c8d9673d6b679c589b34f2b46c9ed7477ea6d2e24e84e4719c30f9c2df74732c6df6d5e6e18f5fdef64841a659c54b329bbb36f4ed53fd78aaa7d14825211021853907894b4b83c087c7f4d42d13d278ee9d3effc9c61106b309104a1ee4c32c', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7c12-afce-7d736e939643', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0197443c37d166abdeeabe3e85b69844b3da78bea92b8f072e337e7401481d2f352684e0e1e9ba083beaa3f649645bc409d9b34a4bde4d283d144115f8fe7547319f8b', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7e31-ac47-92e72306c4cc', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x013113306275e5af825f70b6f94727e2ea8250e48de43067a4e2c402bd60e6b79b1ff2af1507a4db15a59d26831802709fc80ce1909b545eb0e08db9fd491b8adccfac', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7e51-af7d-719548036a1b', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0168f12c49c1b34cbe7f298fae051ae6a6f43aa350a97ef0d0d24608c07438820c5067d83e6611dc64fb9bd60750b9e4c7fb4bb6199cca4d50d38ce41c2c168ec46780', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7e6a-a7fe-a14a57f14a77', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x011707e6f76e9cb6a62214078a0ebe9dff8a534300233775cb79329e85e0aebc0cdfa877efc86a9377956461637c7bc3b96af5e69aa84cab53f714335149d0c40fc598', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7e82-ac21-3daa1caf9426', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0117e339d6103c74357fb276428c3d7731dd22b534f7cbd1d1a68d40b2ce2d5a1a9ecb69ceb712b25705e0149dafd84c33b9b9aac754f95505613fd626a391d052fdb2', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7e9c-aaf1-5c9922e695e8', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x016bd5b57f2456bd6a79697ed91d0a3a26e011713917749e6f642f7802c4e5bc221577d89f2e1d59df8aab5ec22dd8b1cfdfe33d3c865a6eb4dc3c9985d97da53ec829', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7eb4-a15c-8a87d50dec3e', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x019df5f7c72c771befa1fd1fca3b1a5a104e211048571737500c093fcd1f4f45d05fbc63b40c9fe8ca8337b793064429db608bbd4f9e903a8c200943df411b28a1ee4e', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7ed0-ae0f-6d195c181ec7', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01477733a86dad68f06be8807ffd49515acf2ff9ea2fb755d817ac451f5b9f88680b8ef95764f95a6826e9196b1b871322d6641fd37e686b721611efe8b4495df13aa0', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7eeb-af7f-7a8c96bd6ac9', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01648fd8923c64c2b7b70c4f5994c6d3c0a999c96196d18b3e459ab1ec7c743f1ba3da5eedbc823489e4ca8dc0103e30d66ba2681542799f6ff6dc23b59cbd4f013025', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7f05-a56c-7fcc9b134efc', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01abb7c9cd642772a2085053ac3aa396e4473dcdc7454fd5db62f2768da4eeb12d9df7bb9ac7e9f8636b15a53dce1e601c10431f390907f7523fe7f1f84481140d46f2', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7f1e-ad74-a66440ffd45b', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x014dff02fee1fdb68df729540811b6e9f28f0bf61f8aee8e7cce44abcd7636a9872b4596eac73b70ef3b8c557882a45e1c1355e7f34b1a5eed16362c8675a807cf184ca2', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7f38-ac64-d398c634d4a3', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01b07b222939366162491110b94b94ea359a5daa7019f9ba3270fd522981af7d83e8fa29293962d10fff2376a5a73aa367e6362e533e86ab04f46a6c969b1cf6b745d8f5', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7f51-a295-6ae5bb25b833', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01f5b6709a6c3ce5069c3c365a32c80450a750dc738f9ec32067ef4a6e02299b9398cce93b9c5d47581b9f368ca12031f0726c85b80d1e061bf705768d552465a7fe0530', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7f6a-a605-0f7dcc6a3698', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01ab6795f7756772870ed31a3ffd0be3f8ed9758eba36cf95e9c1538f32c037e09df5f236840cc2f5018ae4061775324cfa92a261a108bb6e6eb2270aa4bd401008529ec', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7f83-a079-898c1c81ef8c', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0117b593ad806f41618ded7014df2f6a9d4bfa6fb1eb615bcc7223f26e6f39145d6481c64614da036e214bc34423f15cf7244db4a0c6c8a1713e7ad754ec8cbf5a817ece', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7fb1-a50c-e953e3954c9d', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x017687a2dcef5de559a3e1e282685f0a3bf832478cb47dd081b5d5d750758b258af6b11954ecd2a49ceaf2f0cf515e30f90d316ce17728074b62a95e6caac565ebcc896a', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7fc8-a55f-d2c1be31a981', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01d490d736fbf85af35d607a9caee76c7ba4c1f5ae4aac12240a783ab4cc64943f5fd552d0b7ef9fa80d598b4a9d46cf924a020bbad3bb76af2056bbaedffd8405e89082', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7fdf-a78e-d88e26f0aaa4', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x014237c51c0d1b8a018e756374bf8a1bdabe9d3b3e344a749206c830bea3231e7e1b234f55dd92fd80d9832b16ddf52471451f609d81d2f60072c4ca0070f107a940d3c9', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc66-7ff6-acb8-6f371f64f955', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x017a35c5b900c8e34ac6c20f5ce5189cff456e01cf1b07ae5865d2ae9c37ba0ecb5f2ce85fc45902c4e4452eaafd5f7c029c1a9e4388362663a494ec62a3282a96eea2a2', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-700c-ab96-52ea09992c14', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01c6e6a032fde404fc08429c872900446a51f3b2e569f7cd1e7f1d534ddcf836dcba4fd77cf9ff3b82a7d39c20f518bd1b098af1416d3686865685b536bd31e1d1feca26', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7023-a083-12b39a2a956e', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x017c7c04b67898fbbbe1683ea2b3553649fd9b6b3932c8f17954d89cc7cac30932c3a51fc2ba0f1378add8d19832c399422ab968decf4cfdb444358a53a32c37a72e74de', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7039-a6c7-3039a912a174', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x013d97866bd36f529a52f53172c2c3001a209f68ace999d8c62306d51c6b0637cb5573918742821a90d0286586754b129cd7da887d97417ef2ff1fa3dc2385e4b0164884', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-704f-a94e-c505ac25cecd', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x016f6cfdcd938154ee5a17ba8da33dd839f3277da6028f72c8d7cb5f03fb63ad85f33d0d9143c740aff0a4343a45e571cf751940ec120306bf4a8e49a165573e3c2e4ecd', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7066-a165-63862de38fd1', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0153ed5a950f979e018e8e7cb5982cc02d090f6b730bf4d017f84c72693ed1af8a3f13a326ff56c214f93208b0ed85d44b6601f71d4c6b46a4e32fa902dd56638f9760f2', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-707c-ad55-c71adbf713d2', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01bb99f7a4dc547ddfd4d909f4fec23359caf07dbac973c51802aecc5559bd1c5ad55a7de9d42553fd9e5ee0e86e96bc64b1d889995c9b4fab1e48c10e5a3b56bcd18677', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7092-a45b-2247f0429704', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0152a7fd147ed088c99a9974cd417340f2d07371f1de86e0429ad8d9ec05676d2c3fc881421683b5922464281ba9aab6b510ac8f6b0cc1f8db79f8372e3ae099104f2ee9', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-70a7-a283-3d727a923c58', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01ff19805e6107083ef1d1e9e3f71f26de542cfbb5ad2bc15349a4b0adccbf597cfe831b051c5f7941f667d1f52f8ce6739bdb1ef7f0b9b412d7393e2e7537734e2492db', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-70bd-ae5b-3cac7da8db24', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0105e5a096a74dc55a6c1944db88d15a4be944697a2bca5501e355bcc638f9a9c92195b4b75454925630972e2ad648865cea9d5d12865bdb2e6af3c80367c3f9151e1bbb', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-70d3-a0d9-7178cd452eba', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0132c73666d4f11d8edf0257964193ce879e32070b99656f3029b78dc39b8a3c66cd3ffc7826ffad1fcb8f0a33a0cc3aa60a9ca22eec466cbfefa025c5b514c734260b57', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-70e9-a9d2-8e50e34dd985', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01aa941128a690bab47cd3fac59b5bf284f109b5b0f730addf9ca740efc6019f24374b7dd89406bcc6b15106d879731afd1dbad1a5f4fbe0f1dbfbbec26f9ecf62da00ab', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-70ff-ae19-fbac31e9e3dc', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x015d283e2d2babd91daa68ec8c0ad02126adb006745ab2428a4413043bbed5c0d9224f01ae4c15371827fa8774ea8f35567f41ac98451c4543dbdc774c61cedcb75f7255', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-711d-acf9-f9f3427f0c4d', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01b1db54ca34a3b984010299712b0a70236f58628ee2e5a8ccfe717ca499cbe04db54c6a131e09a7483716433629491e69475e482a3acf92c61851a3ab8bd0b8d35287d3', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7134-a6dd-bfb55b89aa29', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x011e9ec49e7c8b32f78eca577c7674b45a5e8958777c8bb9e1798cbac35019cfea3a0669f6f4c224ad32c58559a57fa49cd34f1573c6fdaa8feadb29befe9d1a0b5a078b', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-714b-a8b2-23f9a8c8eb1c', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01b062a0cc95238048ed366a22029cfd2cfa4558bd35a0e1fe3353afe1a3350c60bd10882e84e317c4d899fae8262e7f1214bb32fa1f25a9e7293a23f9e0819e5bf67980', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-715f-a912-7172fb54a130', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01c944f1d872031c32e6df0769e86d1cbf6836bbb25af972cf3dc1857b4f84948a9241d050c1a0b3aaf06b268ee69bda896d5d279bded31cbcb5db02268002694c38bcf3', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-717a-ae93-34a29237b4e5', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0158972f8a334865024e70b028a969b5e6d311bca0a6b446c39be5292d69f390eb11acb190fd2b6dafe413054fd059e5178625dc546270d06d239a3ecd7fd3680b445c7b', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-718f-a7e6-25c5018f95eb', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01947438829630af195d7925ce96f813fc37cba61c7ad030ad378b95eb7477ba07d8b925796863e067f363e5545efcb86d2e65c73305e2d7b335419077932d76799a1dd5', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-71aa-a170-0f315612aeb7', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0162a69d817bb36ba91b6e8025394f453c14e26a3d0ecb2615908d69dee610b63461ced69f80b6566fc5412dea0da618e19e7e313ea742ec8f5b0002b83d0a0986a78bb8', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-71bf-a6ec-f8b5d7dc6582', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x014301361a9fb94a30aa203a4bf332131a6b6a5f6819f57fb819bffd6d7a0ea445300db185e12d7c0de770b3aa056e9be87b47d197bf5537668fd3d3fb87f514ec826d4d', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-71d4-a19a-28cf0e951345', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0192498554da4737fd1067abc489180ac00afebb8de5df78a86634b4e4526225430cb465c1d78f6b05f195d885b4b0d7ae45df2f5c4599660dde5fa68b66465cbe5fbc7a', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-71e8-a148-a3659e8cd697', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x012bd6b09dfe636942a14ca384809d286185d9dc085c70f39e93271fa371f73427bb7e01d5f6dd7076bdb378a772a5d7116e779f56df1454cae397c455554af2d0fe89bc', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-71fe-af64-a7ee54e1fb13', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x014605320128965a5b15a1e8685466e61f563eb9def77e91d88a43a30d72fa50dc769a73d76be0c6b3aaf5c0ff6319d0407a6c724370a0396deb861a11afde135176396f', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7213-a924-b6c24babba97', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01e2f3718bf4937004f481b3d8e70cb96e5a8c3ff781a7f9da0fdd32c11640a08cbcd62b30734126c947fcd090fc567b8b48fc3665b19002b1c7dccb239bf16aceaefa7d', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7228-ae75-88a99ea72859', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01900a4d62560e875e7d5677ea917c97f6e5d23faef313a04a5fa3e0d8139349fa8a39708f675e618d4272cfd79f4b10759ccb4bd49e4a752d96f511ade567e1d5b731fb', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-723d-ae43-425e14205b6c', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01b841bbacb19844570489122bf25e5734f28ad7de875691ca247a405e26d7fbca921bfccf54309b5a5f522b4c0a6cea73fb9716a9eedc6b837be89e10ecd370b750a21a', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc5e-7ade-a0c0-4365e60058a5', 'quote', '2027-01-04 20:23:09.150954+00', NULL, '\x1cad0a5dbc563ad593e4a92207ec1999d0036171', '\xa403b16a6fece572555ab986f6854d9cf4b07b4d', '\x819f54f1bb36ccbb9ecccf1fe5baee6a98fd6e19', '\x017814ad7782f13988bf84f7c27c5620503d4e1860d9074076fd9fdec5d8914539b35e32ef13f41d4d80d94be99e8f69fef4946767b690933226e8e8ba6b18e83d94aac1e50a791d3638f72814a89838bb6b36d4eefbb18c885a8671cee6f13b6c2b00bd1f86561abd7f1653d9386330b85db468f63535b9812fce3c3866c3cce54cbcb824bac42f0feaf0771b3516a4f939b2b6ff527da712ec4b94', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7252-a301-d8faa3ccf1f0', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x011bfc6c06f05ce5fe664d5d6a9975b6cfcd865bce06ab52225d717b1bf9002a4b13da7d38e5599fc8482360ad1bdb4f56b02b6286456d75fddf8cf17f544aefb61da199', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7268-ad40-b9bcffc094e7', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x019a5c900581fe58038a934989512cad33bf60edb6bcd5e9c0c0f1c7807003701fc560a9a7d97f26cbd9dd8d555443b944cb410328ea82ba349464767b5af03211c6b27b', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-727c-abd7-dadceda9a143', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01b0d785a52761b20888a94c43de37b1cda47975b4104cb280bdc1349b6ce161aacfae79d893f71b7d79c7b4bd16006f1759523e1ece26fd06708b5874f4dfd2ce00cbee', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7290-a58d-519761c4c980', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01d8d11960cb7974fa06aeb55f556a3df7590eeb3fe60a0bf7881a8944a912c087a24af65827e2f0c97a0077b64bdf215920747f984b49fa699d4abb1d86502d3c68c9b1', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-72a4-a744-61ba6637a691', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01deaf2742ec77ac743da73fbfbfb4f4044fc456c1c4644bd22016c763d303f9a9d4487d109ce47f0d50ce1d2c923ea41518228a22f6c8bee02c3fbff5d75df4f7715ea4', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-72b9-a4fa-0454599940e8', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x019a2773d36668656c1586dcb7515e6dba0effcce6e6a959c94ff112a702ba7f5a97358c89b3cc28a2723122090ce54206f91d67e5cc632255031ea2172c72e4407ad31b', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-72ce-a966-1168b50a2bfd', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01777fae788f593cd5f1b613a98a1ab53cbe1b47a9c34d1dae9fe5c5e2a765f70c7764171023e44a789d9508c0624f7c709bdeea4aa22a3a30ff877710bcdd90d9383685', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-72e9-afa4-50fdbe62c662', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0121d596858223d2aea554918001087644f9f827f3704771431aefaecff5daeff2dacd49c7b3140c44a1194c044463c49327b60d946692c5c8a8944d1291d2de7d704371', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-72fe-ae8f-fbd5569d1820', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x0119ba3e75cc2009acac1be237409b0ea99f713b6b7fc4f84de77b40163d898f288a376e5e0eb925b757768aa295b8a612414dd4479336486fe550e5b5ed13efe26bdc77', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7312-ac4a-d42e6eca754e', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x010a334235916ea95ae158bca5748a3bcc0232fd51f9a962cf7b3360c555b064508d8b9671bc7d439c92ef2ad1845dde9cc44d8111d6a112bee9516dc680a4d411cac478', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7325-a50a-b26c6845e3b5', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x019c5dabb8a7b6725464d24163220b269ae967d97fe54478109bb7a200cb75e2f4344d4ad9230a5d846a2618f815680298246b036eb3d97cd712dcf91485011da4729ab6', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7338-aea5-a8d2405f82ee', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01ed2594f9c2caac0049e49f71f464ddcb9669c54e42959eac7b282fded03cf53092e69f06f6e37d7c6758c38131511a0509426edc0a5b18cf0f4a021e427a9cd98c7864', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-734d-a174-3f1ae1437129', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x010f3804e8a072bfc71ff1018ed304e5f528a17b6b6dcf330617f794c998382cd990bffb2af8015ebce88c15e3e0156bc405dbed79798cd942defde102b4f6e0dc0920b5', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-7369-af33-428f2971043d', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x01c39259478503bda6cb88feb0e11ad42b677907fcdd1079f07ad40c8cdd0dc16f8ddc2261d09030fa4e93c4ee9e74cabba87ee4584f526cd56eeb13405b88db44553991', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc67-737d-a69b-c0b0bb6b00e7', 'order', '2027-01-04 20:23:09.161196+00', '01a2e25e-bc65-720f-a481-57389c6c4be4', NULL, NULL, NULL, '\x013b4848b3587f05c3f2a8b2d96a44df075dc09e4e4fd0559db23cbde4088a1376711d125412121aeb41e43cba270616daf5a0492bde4ed6e6ad6e64f7dd29d664566942', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-c1bf-752f-aaa7-2cc7a73b408f', 'reports', '2027-01-04 20:23:10.524917+00', '01a2e25e-c1bd-7f66-ab86-8d15878e3624', NULL, '\x02aa69464e1c54d786339bebdda28db087b851c9', '\x67055351ffc61d57846f7ac1fbb09c400cc97b25', '\x017f885f8302d61ee7d9383d5877fcd723777cce2053bc616665f0bb1befe9f1cbf5be795834821925cbdcf2246c5f3cb1e8b7', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-a7e4-717b-a7cf-d6931be57ae5', 'question', '2027-01-04 20:23:03.908415+00', NULL, NULL, '\x94729e34e285c257185f303198f028cc7beb1e33', '\xe6046af9069a1990ebd595b2644bea2bfb4520bd', '\x', NULL, true, NULL);
INSERT INTO released_site.submission VALUES ('01a2e25e-bc5c-7950-ae11-8c84090ff6bd', 'question', '2027-01-04 20:23:09.148837+00', NULL, '\x9389f608ff60d91a611ad2e7198a1f7101e4edb7', '\x3cbacde853762da8454a94278615359b48ccd598', '\x74e90727632c6a7164c164b520f0f7d30b25932c', '\x010e008ece9214975d717f981407e51116b27841370ddf9c5a63af159b3a7ddb403e1dbcd0996abaac2937bb933ef67f0a2879729fcaa337ceb76070d96294fd6b399747749a1b0cc615f642ce82a643026886541b5adaffd0c07a464062bf3cf4a262d5756177ecc73e2d943bb929e78c022179ea8997ab0bdcfd73c856210d6cf3eae9df19606c11b1', NULL, true, NULL);
INSERT INTO released_site.tally VALUES ('helpdesk', 'pending', 0);
INSERT INTO released_site.tally VALUES ('helpdesk', 'delivered', 0);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.576775+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.576775+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.779937+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.779937+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.790961+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.790961+00', 'hook', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.80568+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.80568+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.81206+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.81206+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.813879+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.813879+00', 'hook', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.868779+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.868779+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.875012+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.875012+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.876934+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.876934+00', 'hook', 'dead', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.928897+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.928897+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.932322+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.932322+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.933888+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.933888+00', 'hook', 'dead', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.986398+00', 'contact', 'quarantined', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.986398+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.990817+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.990817+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.996029+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.996029+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.997932+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:55.997932+00', 'hook', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.046833+00', 'signup', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.046833+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.046833+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.056943+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.056943+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.057835+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.057835+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.091083+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.091083+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.093194+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.093194+00', 'crm', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.111528+00', 'signup', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.111528+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.111528+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.118373+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.118373+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.129686+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.129686+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.141264+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.141264+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.276212+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.276212+00', 'crm', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.291454+00', 'signup', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.291454+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.291454+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.296522+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.296522+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.296522+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.296522+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.304201+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.304201+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.4781+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.4781+00', 'crm', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.518802+00', 'signup', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.518802+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.518802+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.531557+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.531557+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.535899+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.535899+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.550233+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.550233+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.683118+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:56.683118+00', 'crm', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.104958+00', '_opt-out', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.104958+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.104958+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.157764+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.157764+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.162947+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.162947+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.178317+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.178317+00', 'crm', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.184273+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.184273+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.745302+00', '_opt-out', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.745302+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.745302+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.795657+00', 'newsletter', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.795657+00', 'crm', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.795657+00', 'crm', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.795657+00', 'newsletter', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.802916+00', 'crm', 'dead', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.802916+00', 'crm', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.811297+00', 'newsletter', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:57.811297+00', 'newsletter', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:58.085946+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:58.085946+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:58.08997+00', 'hook', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:58.08997+00', 'hook', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:58.092739+00', 'hook', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:22:58.092739+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.296489+00', '_opt-out', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.296489+00', 'newsletter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.296489+00', 'crm', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.323174+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.323174+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.327738+00', 'contact', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.327738+00', 'hook', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.333974+00', 'offer', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.333974+00', 'offers', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.34479+00', 'contact', 'received', 2);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:01.34479+00', 'hook', 'pending', 2);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.538626+00', 'order', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.538626+00', 'orders', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.644352+00', 'orders', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.644352+00', 'orders', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.701327+00', 'orders', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.701327+00', 'orders', 'dead', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.789045+00', 'sales', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.72145+00', 'helpdesk', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.789045+00', 'quote', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.803273+00', 'sales', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.803273+00', 'sales', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.818834+00', 'sales', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.818834+00', 'sales', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.848218+00', 'feedback', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.848218+00', 'board', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.856179+00', 'board', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.856179+00', 'board', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.868645+00', 'board', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.868645+00', 'board', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.491237+00', 'invoice', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.491237+00', 'invoice', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.827587+00', 'invoice', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.827587+00', 'invoice', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.837229+00', 'receipts', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.837229+00', 'mailer', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.847584+00', 'invoice', 'dead', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.847584+00', 'invoice', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.849506+00', 'mailer', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.849506+00', 'mailer', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.861825+00', 'mailer', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.861825+00', 'mailer', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.898154+00', 'member', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.898154+00', 'person', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.902512+00', 'person', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.902512+00', 'person', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.908933+00', 'person', 'dead', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.908933+00', 'person', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.954218+00', 'member', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.954218+00', 'person', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.957106+00', 'person', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.957106+00', 'person', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.963241+00', 'person', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:04.963241+00', 'person', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.012591+00', 'member', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.012591+00', 'person', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.015057+00', 'prospect', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.015057+00', 'leads', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.017192+00', 'member', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.017192+00', 'person', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.017703+00', 'person', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.017703+00', 'person', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.036617+00', 'prospect', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.036617+00', 'leads', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.036402+00', 'leads', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.036402+00', 'leads', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.039736+00', 'person', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.039736+00', 'person', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.040622+00', 'person', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.040622+00', 'person', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.054367+00', 'leads', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.054367+00', 'leads', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.055661+00', 'leads', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.055661+00', 'leads', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.059884+00', 'person', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.059884+00', 'person', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.196783+00', 'leads', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:05.196783+00', 'leads', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.312231+00', 'person', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.312231+00', 'person', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.317946+00', 'person', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.317946+00', 'person', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.418054+00', 'leads', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.418054+00', 'leads', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.422732+00', 'leads', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.422732+00', 'leads', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.82925+00', 'person', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.82925+00', 'person', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.843737+00', 'person', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:06.843737+00', 'person', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:08.720363+00', 'account', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:08.720363+00', 'welcome', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:08.720363+00', 'register', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:08.738353+00', 'register', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:08.738353+00', 'register', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:08.752103+00', 'register', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:08.752103+00', 'register', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:08.793448+00', 'application', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:08.793448+00', 'files', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:09.144001+00', 'invoice', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:09.144001+00', 'invoice', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:09.150954+00', 'sales', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:09.153564+00', 'feedback', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:09.153564+00', 'board', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:09.161196+00', 'order', 'received', 60);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:09.161196+00', 'orders', 'pending', 60);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:10.524917+00', 'reports', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:10.524917+00', 'reporter', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.72145+00', 'question', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.908415+00', 'question', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:09.148837+00', 'question', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:09.150954+00', 'quote', 'received', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.729169+00', 'helpdesk', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.729169+00', 'helpdesk', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.741308+00', 'helpdesk', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.741308+00', 'helpdesk', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.908415+00', 'helpdesk', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.912347+00', 'helpdesk', 'pending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.912347+00', 'helpdesk', 'sending', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.92611+00', 'helpdesk', 'sending', -1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:03.92611+00', 'helpdesk', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('2027-01-04 20:23:09.148837+00', 'helpdesk', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('1970-01-01 00:00:00+00', 'pipeline', 'delivered', 1);
INSERT INTO released_site.tally_change VALUES ('1970-01-01 00:00:00+00', 'sales', 'delivered', -1);
INSERT INTO released_site.tally_change VALUES ('1970-01-01 00:00:00+00', 'pipeline', 'pending', 1);
INSERT INTO released_site.tally_change VALUES ('1970-01-01 00:00:00+00', 'sales', 'pending', -1);
INSERT INTO released_site.upload VALUES ('01a2e25e-8836-7de4-a600-db10e988599b', '01a2e25e-8836-7fb3-a836-74da55084c03', 0, '\x01a75144fb64512766b161903078348016d0c65bbda69366a5de66a2ac7f032753ae40c367533d2fb23d1d3a54b9f828e4dfdf457a67646b41909b77184a84c93f3298a78b40e45a223c44a9bf47d16d96ff9dd4cda58393b5f65bda8c');
INSERT INTO released_site.upload VALUES ('01a2e25e-9dcf-7403-afa3-e132822fe8dd', '01a2e25e-9dcf-756a-ab3f-345fffba646c', 0, '\x01dbe3c178cd3d7e4cbedab8db0cda49de7ca67bc9bbe45a6c43aa02639f8645bd75a10cf880726b4510cc9c76aabbb239a95ba2d86bba8a96c5cb366ad1d7bae9adcfaf796c708e2f2735f630ada74c319f8eb105b6837ccc4dbaaabc');
INSERT INTO released_site.worker VALUES ('invoice', '5c8261a4-e77f-4472-ba08-b028c65ccfab', 1);
INSERT INTO released_site.wrapped_key VALUES ('\x0474135d216467dc3144c310de7394904f7437a6', '\x011ca9ea766345f7a3966f76669fa196a07461278e6f369b0510622d0b9febb446eb18afe03d9d783ad6b73b80b0134bbd583092f93f4486f59fc82c4844a694c8dc3000dce6f5ed0b2fd2df16b27e7bff1fa7eb7ee7ab8866bea46be4');
INSERT INTO released_site.wrapped_key VALUES ('\x273d425b8908055cc19daac2d8f008cc650eba23', '\x018fd018c7bee8abf4df10442e76031025d989829f889c686a05e1cb4023132295519a24aac442750ada4102c8e0e33dffae18fb54afeb838c44df8a4b39d72b2af1a2cf5ea2460eccc4718385a6b779485fb3441a209270627c6e8418');
SELECT pg_catalog.setval('released_site.notice_position_seq', 1, false);
ALTER TABLE ONLY released_site.activity
    ADD CONSTRAINT activity_pkey PRIMARY KEY (name, counter);
ALTER TABLE ONLY released_site.alert
    ADD CONSTRAINT alert_pkey PRIMARY KEY (name, subject);
ALTER TABLE ONLY released_site.attempt
    ADD CONSTRAINT attempt_pkey PRIMARY KEY (key, claim, outcome);
ALTER TABLE ONLY released_site.batch
    ADD CONSTRAINT batch_key_hash_key UNIQUE (key_hash);
ALTER TABLE ONLY released_site.batch
    ADD CONSTRAINT batch_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.broker_prefix
    ADD CONSTRAINT broker_prefix_pkey PRIMARY KEY (name);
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
ALTER TABLE ONLY released_site.expiry_warning
    ADD CONSTRAINT expiry_warning_pkey PRIMARY KEY (place, raised_at);
ALTER TABLE ONLY released_site.form_key_name
    ADD CONSTRAINT form_key_name_pkey PRIMARY KEY (form);
ALTER TABLE ONLY released_site.identity
    ADD CONSTRAINT identity_pkey PRIMARY KEY (submission_id, hash);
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
ALTER TABLE ONLY released_site.ordered_destination
    ADD CONSTRAINT ordered_destination_pkey PRIMARY KEY (name);
ALTER TABLE ONLY released_site.past_erasure
    ADD CONSTRAINT past_erasure_pkey PRIMARY KEY (person);
ALTER TABLE ONLY released_site.quota_block
    ADD CONSTRAINT quota_block_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.revision
    ADD CONSTRAINT revision_pkey PRIMARY KEY (submission_id, replaced_at);
ALTER TABLE ONLY released_site.sample
    ADD CONSTRAINT sample_pkey PRIMARY KEY (slot, destination);
ALTER TABLE ONLY released_site.schedule
    ADD CONSTRAINT schedule_pkey PRIMARY KEY (name);
ALTER TABLE ONLY released_site.spool_key
    ADD CONSTRAINT spool_key_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.spool_piece
    ADD CONSTRAINT spool_piece_pkey PRIMARY KEY (id, "position");
ALTER TABLE ONLY released_site.step
    ADD CONSTRAINT step_pkey PRIMARY KEY (key, name_hash);
ALTER TABLE ONLY released_site.stored_secret
    ADD CONSTRAINT stored_secret_pkey PRIMARY KEY (name_hash);
ALTER TABLE ONLY released_site.submission_alias
    ADD CONSTRAINT submission_alias_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.submission
    ADD CONSTRAINT submission_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.tally
    ADD CONSTRAINT tally_pkey PRIMARY KEY (name, counter);
ALTER TABLE ONLY released_site.unindexed
    ADD CONSTRAINT unindexed_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.upload
    ADD CONSTRAINT upload_pkey PRIMARY KEY (id);
ALTER TABLE ONLY released_site.worker
    ADD CONSTRAINT worker_pkey PRIMARY KEY (destination, id);
ALTER TABLE ONLY released_site.wrapped_key
    ADD CONSTRAINT wrapped_key_pkey PRIMARY KEY (fingerprint);
CREATE INDEX audit_by_action ON released_site.audit USING btree (action, at);
CREATE INDEX audit_by_actor ON released_site.audit USING btree (actor, at);
CREATE UNIQUE INDEX audit_id ON released_site.audit USING btree (id) WHERE (id IS NOT NULL);
CREATE INDEX audit_order ON released_site.audit USING btree (at);
CREATE INDEX batch_watched ON released_site.batch USING btree (id) WHERE ((finished_at IS NULL) AND ((on_finished IS NOT NULL) OR (deadline IS NOT NULL)));
CREATE INDEX delivery_claimed ON released_site.delivery USING btree (claimed_until) WHERE (state = 'sending'::released_site.delivery_state);
CREATE INDEX delivery_left_out ON released_site.delivery USING btree (destination, finished_at) WHERE (left_out IS NOT NULL);
CREATE INDEX delivery_ordered ON released_site.delivery USING btree (destination, order_key, submission_id) WHERE ((order_key IS NOT NULL) AND (finished_at IS NULL));
CREATE INDEX delivery_parked ON released_site.delivery USING btree (destination, state, finished_at) WHERE (state = ANY (ARRAY['dead'::released_site.delivery_state, 'suppressed'::released_site.delivery_state]));
CREATE INDEX delivery_published ON released_site.delivery USING btree (destination, lane, queued_at) WHERE ((state = 'pending'::released_site.delivery_state) AND published);
CREATE INDEX delivery_unpublished ON released_site.delivery USING btree (lane, queued_at) WHERE ((state = 'pending'::released_site.delivery_state) AND (NOT published));
CREATE INDEX delivery_unsent ON released_site.delivery USING btree (destination, state, submission_id) WHERE ((state = ANY (ARRAY['dead'::released_site.delivery_state, 'suppressed'::released_site.delivery_state, 'cancelled'::released_site.delivery_state])) IS TRUE);
CREATE INDEX delivery_urgent ON released_site.delivery USING btree (queued_at) WHERE (((state = 'pending'::released_site.delivery_state) AND (NOT published) AND (lane = 'live'::released_site.lane) AND (generation = 1) AND (NOT in_spike)) IS TRUE);
CREATE INDEX delivery_waiting ON released_site.delivery USING btree (destination, first_due_at) WHERE (state = 'pending'::released_site.delivery_state);
CREATE INDEX errand_open ON released_site.errand USING btree (integration) WHERE (answer IS NULL);
CREATE INDEX identity_hash ON released_site.identity USING btree (hash);
CREATE INDEX quota_block_window ON released_site.quota_block USING btree (integration, used_by);
CREATE INDEX submission_batch ON released_site.submission USING btree (batch_id) WHERE (batch_id IS NOT NULL);
CREATE INDEX submission_form ON released_site.submission USING btree (form, id);
CREATE INDEX submission_held ON released_site.submission USING btree (id) WHERE ((quarantine IS NOT NULL) IS TRUE);
CREATE UNIQUE INDEX submission_key ON released_site.submission USING btree (key_hash) WHERE (key_hash IS NOT NULL);
CREATE INDEX submission_person ON released_site.submission USING btree (person, received_at, id) WHERE (person IS NOT NULL);
CREATE INDEX submission_quarantined ON released_site.submission USING btree (received_at) WHERE (quarantine IS NOT NULL);
CREATE INDEX upload_submission ON released_site.upload USING btree (submission_id, "position");
CREATE TRIGGER count_discarded AFTER DELETE ON released_site.submission FOR EACH ROW WHEN ((old.quarantine IS NOT NULL)) EXECUTE FUNCTION released_site.count_quarantined();
CREATE TRIGGER count_held AFTER INSERT ON released_site.submission FOR EACH ROW WHEN ((new.quarantine IS NOT NULL)) EXECUTE FUNCTION released_site.count_quarantined();
CREATE TRIGGER count_left_out AFTER UPDATE OF left_out ON released_site.delivery FOR EACH ROW WHEN (((old.left_out IS NULL) AND (new.left_out IS NOT NULL))) EXECUTE FUNCTION released_site.count_left_out();
CREATE TRIGGER count_moved AFTER UPDATE ON released_site.delivery REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION released_site.count_deliveries();
CREATE TRIGGER count_new AFTER INSERT ON released_site.delivery REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION released_site.count_deliveries();
CREATE TRIGGER count_new AFTER INSERT ON released_site.submission REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION released_site.count_submissions();
CREATE TRIGGER count_released AFTER UPDATE OF quarantine ON released_site.submission FOR EACH ROW WHEN (((old.quarantine IS NULL) <> (new.quarantine IS NULL))) EXECUTE FUNCTION released_site.count_quarantined();
CREATE TRIGGER delete_steps AFTER DELETE ON released_site.delivery REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION released_site.delete_steps();
CREATE TRIGGER forget_deleted AFTER DELETE ON released_site.submission REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION released_site.forget_identities();
CREATE TRIGGER forget_deleted_revisions AFTER DELETE ON released_site.submission REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION released_site.forget_revisions();
CREATE TRIGGER forget_erased AFTER UPDATE OF payload ON released_site.submission FOR EACH ROW WHEN ((new.payload = '\x'::bytea)) EXECUTE FUNCTION released_site.forget_identities();
CREATE TRIGGER forget_erased_revisions AFTER UPDATE OF payload ON released_site.submission FOR EACH ROW WHEN ((new.payload = '\x'::bytea)) EXECUTE FUNCTION released_site.forget_revisions();
CREATE TRIGGER note_unindexed AFTER INSERT ON released_site.submission FOR EACH ROW WHEN (((NOT new.indexed) AND (substr(new.payload, 1, 1) = '\x01'::bytea))) EXECUTE FUNCTION released_site.note_unindexed();
CREATE TRIGGER remember BEFORE INSERT ON released_site.erasure FOR EACH ROW EXECUTE FUNCTION released_site.remember_erasure();
