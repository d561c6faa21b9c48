-- A store at version 1, which every release must be able to take up. It never changes.
-- Its rows, in every table, are dumped from real stores. The project "default" has a job done, one
-- cancelled and one queued. The project "vision" has a result and the one that it replaced, an
-- import, a miss, and a job whose client has told one of two trials.
-- The device class is renamed "lab", a few bytes stand for code, and the tokens' secrets are zeros.
PRAGMA application_id = 1414876754;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE migrations (
  version INTEGER PRIMARY KEY,
  program TEXT NOT NULL, -- the release that applied it
  applied_ms INTEGER NOT NULL
) STRICT;
INSERT INTO migrations VALUES(1,'0.1.0',1798201936742);
CREATE TABLE kernels (
  project TEXT NOT NULL,
  id TEXT NOT NULL,
  name TEXT NOT NULL,
  recency INTEGER NOT NULL, -- highest for the one that was sent last
  language TEXT NOT NULL,
  created_ms INTEGER NOT NULL,
  bytes INTEGER NOT NULL, -- of the next two
  document TEXT NOT NULL,
  source TEXT NOT NULL, -- the whole file, as it was sent last
  PRIMARY KEY (project, id),
  UNIQUE (project, recency)
) STRICT;
INSERT INTO kernels VALUES('default','90e44ab4238acc10164d7790a9e34d21026f8f48ba712333ce12b13f607d7b56','scale',1,'tile',1798201936806,720,'{"dims":["M","N"],"id":"90e44ab4238acc10164d7790a9e34d21026f8f48ba712333ce12b13f607d7b56","language":"tile","name":"scale","params":[{"extents":["M","N"],"kind":"tensor","name":"x","read":true,"type":"f32","written":false},{"extents":["M","N"],"kind":"tensor","name":"y","read":false,"type":"f32","written":true},{"kind":"scalar","name":"by","type":"f32","written":false},{"kind":"dim","name":"M","type":"i64","written":false},{"kind":"dim","name":"N","type":"i64","written":false}],"space":{"T":[32,64]},"space_size":2}',replace('@autotune(T in [32, 64])\nkernel scale(x: tensor<f32>[M, N], y: tensor<f32>[M, N], by: f32) {\n  let row = ctx.block.y\n  let col = ctx.block.x * T\n  y[row :+ 1, col :+ T] = by * x[row :+ 1, col :+ T]\n}\n','\n',char(10)));
INSERT INTO kernels VALUES('default','5c3673eedd1ff6eafdf70535f80662e8de359b73c6039b22562132fca48d52c1','spin',2,'tile',1798201937657,437,'{"dims":[],"id":"5c3673eedd1ff6eafdf70535f80662e8de359b73c6039b22562132fca48d52c1","language":"tile","name":"spin","params":[{"extents":[1],"kind":"tensor","name":"flag","read":true,"type":"i32","written":false},{"extents":[8],"kind":"tensor","name":"y","read":false,"type":"f32","written":true}],"space":{},"space_size":1}',replace('kernel spin(flag: tensor<i32>[1], y: tensor<f32>[8]) {\n  while load_acquire(flag, 0) == 0 { }\n  y[0 :+ 8] = 1.0\n}\n','\n',char(10)));
INSERT INTO kernels VALUES('vision','075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde','matmul',1,'external',1798227540629,167,'{"dims":["M","dtype"],"id":"075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde","language":"external","name":"matmul","quoted":{"M":false},"version":"1"}','');
INSERT INTO kernels VALUES('vision','ae79bb2c8847a5932d9a42445b59b2fea21bab5ac8797ffe3aa4cb61d300857f','add',2,'external',1798227540747,163,'{"dims":["N"],"id":"ae79bb2c8847a5932d9a42445b59b2fea21bab5ac8797ffe3aa4cb61d300857f","language":"external","name":"add","quoted":{"N":false},"version":"imported"}','');
CREATE TABLE revision ( -- one row
  id INTEGER PRIMARY KEY CHECK (id = 1),
  newest INTEGER NOT NULL
) STRICT;
INSERT INTO revision VALUES(1,4);
CREATE TABLE names ( -- from which revision on a name means a kernel
  project TEXT NOT NULL,
  name TEXT NOT NULL,
  revision INTEGER NOT NULL,
  kernel TEXT NOT NULL,
  PRIMARY KEY (project, name, revision),
  FOREIGN KEY (project, kernel) REFERENCES kernels (project, id)
) STRICT, WITHOUT ROWID;
INSERT INTO names VALUES('default','scale',0,'90e44ab4238acc10164d7790a9e34d21026f8f48ba712333ce12b13f607d7b56');
INSERT INTO names VALUES('default','spin',0,'5c3673eedd1ff6eafdf70535f80662e8de359b73c6039b22562132fca48d52c1');
INSERT INTO names VALUES('vision','add',0,'ae79bb2c8847a5932d9a42445b59b2fea21bab5ac8797ffe3aa4cb61d300857f');
INSERT INTO names VALUES('vision','matmul',0,'075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde');
CREATE TABLE environments ( -- the last that a client which measures has stated
  project TEXT NOT NULL,
  kernel TEXT NOT NULL,
  device TEXT NOT NULL,
  environment TEXT NOT NULL,
  PRIMARY KEY (project, kernel, device),
  FOREIGN KEY (project, kernel) REFERENCES kernels (project, id)
) STRICT, WITHOUT ROWID;
INSERT INTO environments VALUES('vision','075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde','H100','driver 2');
CREATE TABLE jobs (
  sequence INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  state TEXT NOT NULL
    CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled')),
  owner TEXT NOT NULL, -- the project that asked first
  kernel TEXT NOT NULL,
  device TEXT NOT NULL, -- a class
  problem TEXT NOT NULL, -- with kernel and device, the key of its result
  request TEXT NOT NULL,
  fingerprint TEXT NOT NULL, -- equal for jobs that do the same work
  external INTEGER NOT NULL, -- 1 if clients measure it; it is then never leased
  priority INTEGER NOT NULL,
  turn INTEGER NOT NULL, -- its place in the order of arrival
  overtaken INTEGER NOT NULL DEFAULT 0, -- how often, while it had waited longest
  last_token INTEGER NOT NULL DEFAULT 0, -- counts its leases
  holder TEXT, -- of the last
  expires_ms INTEGER NOT NULL DEFAULT 0, -- when that lapses; 0 if it was given up
  progress TEXT,
  seconds TEXT,
  error TEXT,
  created_ms INTEGER NOT NULL,
  started_ms INTEGER,
  ended_ms INTEGER,
  FOREIGN KEY (owner, kernel) REFERENCES kernels (project, id),
  CHECK ((ended_ms IS NULL) = (state IN ('queued', 'running')))
) STRICT;
INSERT INTO jobs VALUES(1,'c284367ecda95def','done','default','90e44ab4238acc10164d7790a9e34d21026f8f48ba712333ce12b13f607d7b56','lab','{"cache":"warm","pin":{},"shape":{"M":4,"N":64},"workload":""}','{"args":{"by":1.0},"budget":{"seconds":300.0,"trial_seconds":30.0,"trials":2},"cache":"warm","expect":{},"force":false,"inputs":{},"pin":{},"seed":0,"shape":{"M":4,"N":64},"strategy":"auto","verify":{"across_variants":true,"atol":null,"rtol":null},"workload":""}','b73194c6bfd95ad39b3f8b163739f9b7bea9613f6d57a06c254bd1d9075e6f2f',0,0,1,0,1,NULL,0,'{"best_ms":4.9061269999999997,"phase":"playoff","planned":2,"trials":2}','{"compiling":0.21066493300000003,"other":0.085048976999999859,"timing":0.44231894700000013,"verifying":0.03941752300000001}',NULL,1798201936825,1798201936837,1798201937638);
INSERT INTO jobs VALUES(2,'4e2994f232d2d5e5','cancelled','default','5c3673eedd1ff6eafdf70535f80662e8de359b73c6039b22562132fca48d52c1','lab','{"cache":"warm","pin":{},"shape":{},"workload":""}','{"args":{},"budget":{"seconds":300.0,"trial_seconds":30.0,"trials":100},"cache":"warm","expect":{},"force":false,"inputs":{"flag":{"fill":0}},"pin":{},"seed":0,"shape":{},"strategy":"auto","verify":{"across_variants":true,"atol":null,"rtol":null},"workload":""}','8523affbba273bad4c6d2b42bdc874dd470afc96c19242956f3c0dff4279b77c',0,0,1,0,1,NULL,0,'{"best_ms":null,"phase":"searching","planned":1,"trials":0}',NULL,NULL,1798201937666,1798201937673,1798201937671);
INSERT INTO jobs VALUES(3,'b24fb9da42cb5fe8','queued','default','90e44ab4238acc10164d7790a9e34d21026f8f48ba712333ce12b13f607d7b56','lab','{"cache":"warm","pin":{},"shape":{"M":5,"N":64},"workload":""}','{"args":{"by":1.0},"budget":{"seconds":300.0,"trial_seconds":30.0,"trials":2},"cache":"warm","expect":{},"force":false,"inputs":{},"pin":{},"seed":0,"shape":{"M":5,"N":64},"strategy":"auto","verify":{"across_variants":true,"atol":null,"rtol":null},"workload":""}','4dbb29f8a2491d93667d09a9c0e22c4af53225dd589d192185bdc4483b98974d',0,0,1,0,0,NULL,0,NULL,NULL,NULL,1798201937688,NULL,NULL);
INSERT INTO jobs VALUES(4,'50bd1f194a1da93d','done','vision','075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde','H100','{"shape":{"M":1024,"dtype":"f16"},"workload":""}','{"budget":{"seconds":null,"trial_seconds":300.0,"trials":null},"configs":{"blob":"b3a00205741e53e5a14188ca694645c7b339428f9fbf39b371767a3c55f63355","count":2},"environment":"driver 1","force":false,"require":[],"seed":0,"shape":{"M":1024,"dtype":"f16"},"strategy":"auto","workload":""}','d52bd70fd5ef8fdca20bb9491249960e4ae4f5a81d7f34d0bab8409f90651b54',1,0,1,0,0,NULL,0,'{"best_ms":1.0,"phase":"searching","planned":2,"trials":2}','{"other":0.017999999999999999}',NULL,1798227540630,1798227540656,1798227540676);
INSERT INTO jobs VALUES(5,'8587abebb9b200f8','done','vision','075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde','H100','{"shape":{"M":1024,"dtype":"f16"},"workload":""}','{"budget":{"seconds":null,"trial_seconds":300.0,"trials":null},"configs":{"blob":"b3a00205741e53e5a14188ca694645c7b339428f9fbf39b371767a3c55f63355","count":2},"environment":"driver 2","force":false,"require":[],"seed":0,"shape":{"M":1024,"dtype":"f16"},"strategy":"auto","workload":""}','70b375091af57fe5a67695dbb34b80eb8c99d9d36b3c8eccb9e68698ddb05094',1,0,1,0,0,NULL,0,'{"best_ms":1.0,"phase":"searching","planned":2,"trials":2}','{"other":0.021000000000000001}',NULL,1798227540686,1798227540699,1798227540720);
INSERT INTO jobs VALUES(6,'53fabccfdba7a148','done','vision','ae79bb2c8847a5932d9a42445b59b2fea21bab5ac8797ffe3aa4cb61d300857f','A100','{"shape":{"N":1000},"workload":""}','{"shape":{"N":1000},"workload":""}','53fabccfdba7a148',1,0,0,0,0,NULL,0,NULL,NULL,NULL,1798227540747,1798227540747,1798227540747);
INSERT INTO jobs VALUES(7,'4bdde457b2ed1cc5','running','vision','075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde','H100','{"shape":{"M":2048,"dtype":"f16"},"workload":""}','{"budget":{"seconds":null,"trial_seconds":300.0,"trials":null},"configs":{"blob":"b3a00205741e53e5a14188ca694645c7b339428f9fbf39b371767a3c55f63355","count":2},"environment":"driver 2","force":false,"require":[],"seed":0,"shape":{"M":2048,"dtype":"f16"},"strategy":"auto","workload":""}','eb08e0422a99f0cd7d64f2a744698e352d0cd45611e057d3ae51ee879e079a8e',1,0,1,0,0,NULL,0,'{"best_ms":4.0,"phase":"searching","planned":2,"trials":1}',NULL,NULL,1798227540777,1798227540797,NULL);
CREATE TABLE drains (
  holder TEXT PRIMARY KEY
) STRICT;
INSERT INTO drains VALUES('cpu@first');
CREATE TABLE chores ( -- what one node does for all, now and then
  name TEXT PRIMARY KEY,
  begun_ms INTEGER NOT NULL
) STRICT;
INSERT INTO chores VALUES('pruning',1798227540504);
CREATE TABLE handouts ( -- every trial that a client was asked to measure
  job TEXT NOT NULL REFERENCES jobs (id),
  number INTEGER NOT NULL,
  config TEXT NOT NULL,
  times INTEGER NOT NULL,
  expires_ms INTEGER, -- NULL once it is in `trials`
  PRIMARY KEY (job, number)
) STRICT;
INSERT INTO handouts VALUES('50bd1f194a1da93d',0,'{"B":32}',1,NULL);
INSERT INTO handouts VALUES('50bd1f194a1da93d',1,'{"B":64}',1,NULL);
INSERT INTO handouts VALUES('8587abebb9b200f8',0,'{"B":32}',1,NULL);
INSERT INTO handouts VALUES('8587abebb9b200f8',1,'{"B":64}',1,NULL);
INSERT INTO handouts VALUES('4bdde457b2ed1cc5',0,'{"B":32}',1,NULL);
INSERT INTO handouts VALUES('4bdde457b2ed1cc5',1,'{"B":64}',1,1798227840797);
CREATE TABLE trials (
  sequence INTEGER PRIMARY KEY AUTOINCREMENT, -- new whenever the trial is replaced
  job TEXT NOT NULL REFERENCES jobs (id),
  number INTEGER NOT NULL,
  status TEXT NOT NULL,
  document TEXT NOT NULL,
  UNIQUE (job, number)
) STRICT;
INSERT INTO trials VALUES(1,'c284367ecda95def',0,'ok','{"at_seconds":0.357100217,"ci95_ms":[3.9098819999999996,8.0574089999999998],"code":"bb874c8ab01b93e7a5adab0a01f4c67bf388c4b284f1ec8380606f98f1bccc4b","config":{"T":32},"reason":null,"samples":6,"schedule":{},"status":"ok","stopped_early":false,"time_ms":5.893732}');
INSERT INTO trials VALUES(2,'c284367ecda95def',1,'ok','{"at_seconds":0.49325964700000002,"ci95_ms":[3.8049949999999999,7.8283299999999993],"code":"62723e4748a9a18fa61ee17e298c7384e495ce225ba42cfd002ff6a4256f53cd","config":{"T":64},"reason":null,"samples":20,"schedule":{},"status":"ok","stopped_early":false,"time_ms":4.9061269999999997}');
INSERT INTO trials VALUES(3,'50bd1f194a1da93d',0,'ok','{"config":{"B":32},"reason":null,"schedule":{},"status":"ok","time_ms":1.0}');
INSERT INTO trials VALUES(4,'50bd1f194a1da93d',1,'ok','{"config":{"B":64},"reason":null,"schedule":{},"status":"ok","time_ms":2.0}');
INSERT INTO trials VALUES(5,'8587abebb9b200f8',0,'ok','{"config":{"B":32},"reason":null,"schedule":{},"status":"ok","time_ms":2.0}');
INSERT INTO trials VALUES(6,'8587abebb9b200f8',1,'ok','{"config":{"B":64},"reason":null,"schedule":{},"status":"ok","time_ms":1.0}');
INSERT INTO trials VALUES(7,'53fabccfdba7a148',0,'ok','{"config":{"bx":64},"reason":null,"status":"ok","time_ms":0.25}');
INSERT INTO trials VALUES(8,'4bdde457b2ed1cc5',0,'ok','{"config":{"B":32},"reason":null,"schedule":{},"status":"ok","time_ms":4.0}');
CREATE TABLE blobs ( -- added once all its pieces are there
  sha256 TEXT PRIMARY KEY,
  bytes INTEGER NOT NULL,
  sent_ms INTEGER NOT NULL -- last, to within an hour
) STRICT;
INSERT INTO blobs VALUES('97b690c504d3da74c3f938ae0d6f52a15148a30bdc7c838197277471366dd7fe',11,1798201937637);
INSERT INTO blobs VALUES('b3a00205741e53e5a14188ca694645c7b339428f9fbf39b371767a3c55f63355',17,1798227540621);
CREATE TABLE blob_pieces (
  sha256 TEXT NOT NULL,
  start INTEGER NOT NULL,
  data BLOB NOT NULL,
  PRIMARY KEY (sha256, start)
) STRICT;
INSERT INTO blob_pieces VALUES('97b690c504d3da74c3f938ae0d6f52a15148a30bdc7c838197277471366dd7fe',0,X'6f626a65637420636f6465');
INSERT INTO blob_pieces VALUES('b3a00205741e53e5a14188ca694645c7b339428f9fbf39b371767a3c55f63355',0,X'5b5b2242225d2c5b33325d2c5b36345d5d');
CREATE TABLE variants ( -- a cache, which forgets in order of `position`
  position INTEGER PRIMARY KEY, -- a ring, and the bytes ever written to that
  key TEXT NOT NULL UNIQUE,
  document TEXT NOT NULL,
  data BLOB
) STRICT;
INSERT INTO variants VALUES(1801439850948198918,'default/135be1088ab029b89bae8a0058c3d474d57c89af5155342b1b0e23e07bceccad','{"at_seconds":0.201223553,"ci95_ms":[0.00012370858283433132,0.0001245449101796407],"code":"219f24146aa8a1ff593c51399fb6790997ac02e8e50865d011733816cd3523ca","config":{"T":32},"device":"cpu","reason":null,"recipe":"46d6626a928133f7aeab3969e58d116f9e5587bca80bc0a849e2ff3d8b9b3f11","reference":"219f24146aa8a1ff593c51399fb6790997ac02e8e50865d011733816cd3523ca","samples":9,"schedule":{},"status":"ok","stopped_early":false,"time_ms":0.00012402794411177644}',NULL);
INSERT INTO variants VALUES(3891110078048112017,'default/46d6626a928133f7aeab3969e58d116f9e5587bca80bc0a849e2ff3d8b9b3f11','{"plan":{"assumptions":[],"cooperative":false,"dynamic_shared":false,"features":["avx2","fma","bmi","bmi2"],"grid":[["ceil_div","N",32],"M",1],"params":[{"extents":["M","N"],"kind":"tensor","name":"x","read":true,"type":"f32","written":false},{"extents":["M","N"],"kind":"tensor","name":"y","read":false,"type":"f32","written":true},{"kind":"scalar","name":"by","type":"f32","written":false},{"kind":"dim","name":"M","type":"i64","written":false},{"kind":"dim","name":"N","type":"i64","written":false}],"scratch_bytes":["+",["*","$units",512],128],"shared_bytes":0,"symbol":"scale_8978acaead739529","target":"x86-64-v3","threads":1}}',X'6f626a65637420636f6465');
CREATE TABLE families ( -- keys that differ only in the numbers of their shapes
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  project TEXT NOT NULL,
  kernel TEXT NOT NULL,
  device TEXT NOT NULL,
  traits TEXT NOT NULL, -- a problem with null for each of those numbers
  UNIQUE (project, kernel, device, traits),
  FOREIGN KEY (project, kernel) REFERENCES kernels (project, id)
) STRICT;
INSERT INTO families VALUES(1,'default','90e44ab4238acc10164d7790a9e34d21026f8f48ba712333ce12b13f607d7b56','lab','{"cache":"warm","pin":{},"shape":{"M":null,"N":null},"workload":""}');
INSERT INTO families VALUES(2,'vision','075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde','H100','{"shape":{"M":null,"dtype":"f16"},"workload":""}');
INSERT INTO families VALUES(4,'vision','ae79bb2c8847a5932d9a42445b59b2fea21bab5ac8797ffe3aa4cb61d300857f','A100','{"shape":{"N":null},"workload":""}');
CREATE TABLE results (
  revision INTEGER PRIMARY KEY,
  project TEXT NOT NULL,
  kernel TEXT NOT NULL,
  device TEXT NOT NULL,
  problem TEXT NOT NULL,
  promoted INTEGER NOT NULL, -- 1 if it became the current one under its key
  replaced INTEGER, -- the revision that then took its place
  family INTEGER NOT NULL REFERENCES families (id),
  point BLOB NOT NULL, -- log2(1 + n) for each number, by name, as little-endian doubles
  size REAL NOT NULL, -- their sum
  terms TEXT NOT NULL, -- equal for results that are legal for the same shapes
  job TEXT REFERENCES jobs (id),
  artifact TEXT REFERENCES blobs (sha256),
  created_ms INTEGER NOT NULL,
  document TEXT NOT NULL,
  imported INTEGER NOT NULL DEFAULT 0, -- 0 if it was measured here
  UNIQUE (job, project),
  FOREIGN KEY (project, kernel) REFERENCES kernels (project, id)
) STRICT;
INSERT INTO results VALUES(1,'default','90e44ab4238acc10164d7790a9e34d21026f8f48ba712333ce12b13f607d7b56','lab','{"cache":"warm","pin":{},"shape":{"M":4,"N":64},"workload":""}',1,NULL,1,X'71a379094f930240d2c28596e7161840',8.3442959079158161017,'7ca6fdae21367364','c284367ecda95def','97b690c504d3da74c3f938ae0d6f52a15148a30bdc7c838197277471366dd7fe',1798201937638,'{"artifact":"97b690c504d3da74c3f938ae0d6f52a15148a30bdc7c838197277471366dd7fe","cache":"warm","ci95_ms":[1.7489049999999999,9.1694909999999989],"conditions":{"args":{"by":1.0},"expect":{},"inputs":{},"verify":{"across_variants":true,"atol":null,"rtol":null}},"config":{"T":32},"default_config":{"T":32},"default_time_ms":3.9770269999999996,"device":"lab","environment":"tunerd 0.1.0 build b608883c46eda509","finalists":[{"ci95_ms":[1.796675,7.237914],"config":{"T":64},"schedule":{},"tied":true,"time_ms":2.8906929999999997},{"ci95_ms":[1.7489049999999999,9.1694909999999989],"config":{"T":32},"schedule":{},"tied":true,"time_ms":3.9770269999999996}],"gbps":0.00051495752983321465,"gflops":6.4369691229151831e-5,"kernel":"90e44ab4238acc10164d7790a9e34d21026f8f48ba712333ce12b13f607d7b56","launch":{"grid":[2,4,1],"params":[{"extents":["M","N"],"kind":"tensor","name":"x","read":true,"type":"f32","written":false},{"extents":["M","N"],"kind":"tensor","name":"y","read":false,"type":"f32","written":true},{"kind":"scalar","name":"by","type":"f32","written":false},{"kind":"dim","name":"M","type":"i64","written":false},{"kind":"dim","name":"N","type":"i64","written":false}],"shared_bytes":0,"symbol":"scale_9acf7cf66dd57ef3","threads":1},"name":"scale","pin":{},"plan":{"assumptions":[],"cooperative":false,"features":["avx2","fma","bmi","bmi2"],"grid":[["ceil_div","N",32],"M",1],"params":[{"extents":["M","N"],"kind":"tensor","name":"x","read":true,"type":"f32","written":false},{"extents":["M","N"],"kind":"tensor","name":"y","read":false,"type":"f32","written":true},{"kind":"scalar","name":"by","type":"f32","written":false},{"kind":"dim","name":"M","type":"i64","written":false},{"kind":"dim","name":"N","type":"i64","written":false}],"scratch_bytes":["+",["*","$units",512],128],"shared_bytes":0,"symbol":"scale_9acf7cf66dd57ef3","target":"x86-64-v3","threads":1},"schedule":{},"search":{"budget":{"seconds":300.0,"trial_seconds":30.0,"trials":2},"exhausted":true,"left_out":0,"rounds":11,"seed":0,"strategy":"auto","trials":2},"shape":{"M":4,"N":64},"tie":true,"time_ms":3.9770269999999996,"verification":{"atol":null,"checks":["agreement","interpreter_small_shape","interpreter_full_shape"],"rtol":5.0000000000000002e-5,"warnings":[]},"verified":true,"workload":""}',0);
INSERT INTO results VALUES(2,'vision','075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde','H100','{"shape":{"M":1024,"dtype":"f16"},"workload":""}',1,3,2,X'20ba2993b8002440',10.001408194392809036,'593849110a74ab2b','50bd1f194a1da93d',NULL,1798227540676,'{"artifact":null,"ci95_ms":null,"conditions":{"space":"523fa409a23329a72b7c7ab0c81ed397d7e0b89d9a746fef22b509b89156b623"},"config":{"B":32},"default_config":{"B":32},"default_time_ms":1.0,"device":"H100","environment":"driver 1","finalists":[{"ci95_ms":null,"config":{"B":32},"schedule":{},"tied":true,"time_ms":1.0},{"ci95_ms":null,"config":{"B":64},"schedule":{},"tied":false,"time_ms":2.0}],"kernel":"075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde","language":"external","launch":null,"name":"matmul","require":[],"schedule":{},"search":{"budget":{"seconds":null,"trial_seconds":300.0,"trials":null},"exhausted":true,"left_out":0,"schedules_exhausted":true,"seed":0,"stopped_early":false,"strategy":"auto","trials":2},"shape":{"M":1024,"dtype":"f16"},"tie":false,"time_ms":1.0,"verified":false,"version":"1","workload":""}',0);
INSERT INTO results VALUES(3,'vision','075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde','H100','{"shape":{"M":1024,"dtype":"f16"},"workload":""}',1,NULL,2,X'20ba2993b8002440',10.001408194392809036,'cd87921586cac8d3','8587abebb9b200f8',NULL,1798227540720,'{"artifact":null,"ci95_ms":null,"conditions":{"space":"523fa409a23329a72b7c7ab0c81ed397d7e0b89d9a746fef22b509b89156b623"},"config":{"B":64},"default_config":{"B":32},"default_time_ms":2.0,"device":"H100","environment":"driver 2","finalists":[{"ci95_ms":null,"config":{"B":64},"schedule":{},"tied":true,"time_ms":1.0},{"ci95_ms":null,"config":{"B":32},"schedule":{},"tied":false,"time_ms":2.0}],"kernel":"075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde","language":"external","launch":null,"name":"matmul","require":[],"schedule":{},"search":{"budget":{"seconds":null,"trial_seconds":300.0,"trials":null},"exhausted":true,"left_out":0,"schedules_exhausted":true,"seed":0,"stopped_early":false,"strategy":"auto","trials":2},"shape":{"M":1024,"dtype":"f16"},"tie":false,"time_ms":1.0,"verified":false,"version":"1","workload":""}',0);
INSERT INTO results VALUES(4,'vision','ae79bb2c8847a5932d9a42445b59b2fea21bab5ac8797ffe3aa4cb61d300857f','A100','{"shape":{"N":1000},"workload":""}',1,NULL,4,X'e810bb4738ef2340',9.9672262588359927804,'1a76cbffbf0d2be8','53fabccfdba7a148',NULL,1798227540747,'{"artifact":null,"config":{"bx":64},"device":"A100","imported":{"format":"t4","sha256":"334a4fe1831890469b59d5b0a07cd08c3753a8eebb62b863b995f375efd8db47"},"kernel":"ae79bb2c8847a5932d9a42445b59b2fea21bab5ac8797ffe3aa4cb61d300857f","language":"external","launch":null,"name":"add","shape":{"N":1000},"stale":false,"time_ms":0.25,"verified":false,"version":"imported","workload":""}',1);
CREATE TABLE misses ( -- keys that were looked up, and have no result or a stale one
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  project TEXT NOT NULL,
  kernel TEXT NOT NULL,
  device TEXT NOT NULL,
  problem TEXT NOT NULL,
  shape TEXT NOT NULL, -- one that was asked for, and has this key
  stale INTEGER REFERENCES results (revision),
  count INTEGER NOT NULL,
  first_ms INTEGER NOT NULL,
  last_ms INTEGER NOT NULL,
  job TEXT REFERENCES jobs (id), -- the one that the daemon began for it
  refusal TEXT, -- why it could begin none
  UNIQUE (project, kernel, device, problem),
  FOREIGN KEY (project, kernel) REFERENCES kernels (project, id)
) STRICT;
INSERT INTO misses VALUES(1,'vision','075edfd57165ef4a0ae919e3ebe03332c1efb9ae1cd0a2db87c0d4a726815bde','H100','{"shape":{"M":7,"dtype":"f16"},"workload":""}','{"M":7,"dtype":"f16"}',NULL,1,1798227541809,1798227541809,NULL,NULL);
CREATE TABLE stakes ( -- the projects that have asked for a job, and so may see it
  job TEXT NOT NULL REFERENCES jobs (id),
  project TEXT NOT NULL,
  place INTEGER NOT NULL, -- the job's sequence
  waits INTEGER NOT NULL, -- 0 if it left the job to others, or the daemon asked for it
  urgency INTEGER NOT NULL, -- the priority that it asked for
  most_ms INTEGER NOT NULL, -- its quota of device time when it asked
  bytes INTEGER NOT NULL, -- of the job's request, handouts and trials, and its own result
  PRIMARY KEY (job, project)
) STRICT, WITHOUT ROWID;
INSERT INTO stakes VALUES('4bdde457b2ed1cc5','vision',7,1,0,3600000,376);
INSERT INTO stakes VALUES('4e2994f232d2d5e5','default',2,1,0,9223372036854775807,261);
INSERT INTO stakes VALUES('50bd1f194a1da93d','vision',4,1,0,3600000,1294);
INSERT INTO stakes VALUES('53fabccfdba7a148','vision',6,0,0,9223372036854775807,477);
INSERT INTO stakes VALUES('8587abebb9b200f8','vision',5,1,0,3600000,1294);
INSERT INTO stakes VALUES('b24fb9da42cb5fe8','default',3,1,0,9223372036854775807,262);
INSERT INTO stakes VALUES('c284367ecda95def','default',1,1,0,9223372036854775807,3080);
CREATE TABLE holdings ( -- the projects that have sent a blob, or had it made
  project TEXT NOT NULL,
  sha256 TEXT NOT NULL REFERENCES blobs (sha256),
  bytes INTEGER NOT NULL,
  PRIMARY KEY (project, sha256)
) STRICT, WITHOUT ROWID;
INSERT INTO holdings VALUES('default','97b690c504d3da74c3f938ae0d6f52a15148a30bdc7c838197277471366dd7fe',11);
INSERT INTO holdings VALUES('vision','b3a00205741e53e5a14188ca694645c7b339428f9fbf39b371767a3c55f63355',17);
CREATE TABLE ledger ( -- the sum of `bytes` in a project's kernels, stakes and holdings
  project TEXT PRIMARY KEY,
  bytes INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO ledger VALUES('default',4771);
INSERT INTO ledger VALUES('vision',3788);
CREATE TABLE device_time (
  project TEXT NOT NULL,
  day INTEGER NOT NULL, -- since 1970
  used_ms INTEGER NOT NULL,
  PRIMARY KEY (project, day)
) STRICT, WITHOUT ROWID;
INSERT INTO device_time VALUES('default',20812,227);
CREATE TABLE tokens (
  sequence INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  hash TEXT NOT NULL, -- SHA-256 of the whole token
  name TEXT NOT NULL,
  role TEXT NOT NULL,
  project TEXT NOT NULL,
  top_priority INTEGER NOT NULL,
  queued_jobs INTEGER NOT NULL,
  device_ms INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  created_ms INTEGER NOT NULL,
  expires_ms INTEGER,
  revoked_ms INTEGER
) STRICT;
INSERT INTO tokens VALUES(1,'0000000000000001','5929ef2db793de3cc0594b270c5d95bec55ae8d4a8e7024eb47bd9cb9f80e23c','nightly','tune','vision',5,10,3600000,1048576,1798227540553,NULL,NULL);
INSERT INTO tokens VALUES(2,'0000000000000002','b73e74b313150aa3712342ea9cf73adcf6a74e0583a5ad7a63fb7648f2af3fdf','operator','admin','default',9223372036854775807,9223372036854775807,9223372036854775807,9223372036854775807,1798227540569,NULL,NULL);
INSERT INTO tokens VALUES(3,'0000000000000003','d2b7643c23c68b61c4546cc4f2f2651c1ab373f2c6e1009289bec4bb3c53dae5','leaked','read','vision',9223372036854775807,9223372036854775807,9223372036854775807,9223372036854775807,1798227540586,4951827540586,1798227540605);
CREATE TABLE audit (
  sequence INTEGER PRIMARY KEY AUTOINCREMENT,
  at_ms INTEGER NOT NULL,
  token TEXT NOT NULL, -- its id
  name TEXT NOT NULL,
  project TEXT NOT NULL,
  address TEXT NOT NULL,
  action TEXT NOT NULL,
  subject TEXT,
  detail TEXT
) STRICT;
INSERT INTO audit VALUES(1,1798227540565,'admin','admin-token','default','127.0.0.1','POST /v1/tokens','0000000000000001','nightly: tune in vision');
INSERT INTO audit VALUES(2,1798227540576,'admin','admin-token','default','127.0.0.1','POST /v1/tokens','0000000000000002','operator: admin in default');
INSERT INTO audit VALUES(3,1798227540589,'admin','admin-token','default','127.0.0.1','POST /v1/tokens','0000000000000003','leaked: read in vision');
INSERT INTO audit VALUES(4,1798227540610,'admin','admin-token','default','127.0.0.1','DELETE /v1/tokens/{id}','0000000000000003','leaked: read in vision');
INSERT INTO audit VALUES(5,1798227540632,'0000000000000001','nightly','vision','127.0.0.1','POST /v1/jobs','50bd1f194a1da93d','matmul');
INSERT INTO audit VALUES(6,1798227540677,'0000000000000001','nightly','vision','127.0.0.1','POST /v1/jobs/{id}/tell','50bd1f194a1da93d',NULL);
INSERT INTO audit VALUES(7,1798227540692,'0000000000000001','nightly','vision','127.0.0.1','POST /v1/jobs','8587abebb9b200f8','matmul');
INSERT INTO audit VALUES(8,1798227540733,'0000000000000001','nightly','vision','127.0.0.1','POST /v1/jobs/{id}/tell','8587abebb9b200f8',NULL);
INSERT INTO audit VALUES(9,1798227540762,'0000000000000001','nightly','vision','127.0.0.1','POST /v1/imports','ae79bb2c8847a5932d9a42445b59b2fea21bab5ac8797ffe3aa4cb61d300857f','1 added');
INSERT INTO audit VALUES(10,1798227540784,'0000000000000001','nightly','vision','127.0.0.1','POST /v1/jobs','4bdde457b2ed1cc5','matmul');
INSERT INTO audit VALUES(11,1798227543324,'admin','admin-token','default','127.0.0.1','POST /v1/devices/{id}/drain','cpu',NULL);
CREATE TABLE nodes (
  sequence INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  address TEXT NOT NULL,
  version TEXT NOT NULL,
  lost INTEGER NOT NULL,
  started_ms INTEGER NOT NULL,
  seen_ms INTEGER NOT NULL,
  expires_ms INTEGER NOT NULL
) STRICT;
INSERT INTO nodes VALUES(1,'412782b7a23b69a1','second','http://127.0.0.1:42173','0.1.0',0,1798227572514,1798227572514,1798227587514);
CREATE TABLE devices (
  sequence INTEGER PRIMARY KEY AUTOINCREMENT,
  node TEXT NOT NULL REFERENCES nodes (id) ON DELETE CASCADE,
  holder TEXT NOT NULL,
  class TEXT NOT NULL,
  setup TEXT NOT NULL,
  in_service INTEGER NOT NULL,
  status TEXT NOT NULL,
  document TEXT NOT NULL
) STRICT;
INSERT INTO devices VALUES(1,'412782b7a23b69a1','cpu@second','lab','tunerd 0.1.0 build aed317bf76b7ef46, gcc (Debian 12.2.0-14+deb12u1) 12.2.0 build 46c17978ecd2',1,'{"assisting":false,"reason":null,"state":"idle"}','{"arch":"x86-64-v3","backend":"cpu","cache_bytes":268435456,"class":"lab","default_cache":"warm","emulated":false,"environment":"tunerd 0.1.0 build aed317bf76b7ef46","flush_bytes":0,"gpu":false,"id":"cpu","memory_bytes":22114344448,"name":"AMD EPYC","toolkit":"gcc (Debian 12.2.0-14+deb12u1) 12.2.0 build 46c17978ecd2","units":2,"uuid":null}');
CREATE TABLE models (
  class TEXT NOT NULL,
  setup TEXT NOT NULL,
  supply INTEGER NOT NULL, -- 0 if no live node has one, 1 if all those are drained, else 2
  document TEXT NOT NULL, -- of the device that brought it
  PRIMARY KEY (class, setup)
) STRICT;
INSERT INTO models VALUES('lab','tunerd 0.1.0 build aed317bf76b7ef46, gcc (Debian 12.2.0-14+deb12u1) 12.2.0 build 46c17978ecd2',2,'{"arch":"x86-64-v3","backend":"cpu","cache_bytes":268435456,"class":"lab","default_cache":"warm","emulated":false,"environment":"tunerd 0.1.0 build aed317bf76b7ef46","flush_bytes":0,"gpu":false,"id":"cpu","memory_bytes":22114344448,"name":"AMD EPYC","toolkit":"gcc (Debian 12.2.0-14+deb12u1) 12.2.0 build 46c17978ecd2","units":2,"uuid":null}');
CREATE TABLE idlers ( -- devices that wait to be called
  holder TEXT PRIMARY KEY,
  class TEXT NOT NULL,
  since_ms INTEGER NOT NULL
) STRICT;
INSERT INTO idlers VALUES('cpu@second','lab',1798227572534);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('jobs',7);
INSERT INTO sqlite_sequence VALUES('trials',8);
INSERT INTO sqlite_sequence VALUES('families',4);
INSERT INTO sqlite_sequence VALUES('misses',1);
INSERT INTO sqlite_sequence VALUES('tokens',3);
INSERT INTO sqlite_sequence VALUES('audit',11);
INSERT INTO sqlite_sequence VALUES('nodes',1);
INSERT INTO sqlite_sequence VALUES('devices',1);
CREATE INDEX kernels_by_name ON kernels (project, name, recency);
CREATE UNIQUE INDEX jobs_in_flight ON jobs (fingerprint) WHERE ended_ms IS NULL;
CREATE INDEX jobs_done ON jobs (fingerprint, sequence) WHERE state = 'done';
CREATE INDEX jobs_by_priority ON jobs (device, priority DESC, turn)
  WHERE ended_ms IS NULL AND external = 0;
CREATE INDEX jobs_by_turn ON jobs (device, turn) WHERE ended_ms IS NULL AND external = 0;
CREATE INDEX handouts_out ON handouts (job, expires_ms) WHERE expires_ms IS NOT NULL;
CREATE INDEX trials_in_sequence ON trials (job, sequence, status);
CREATE INDEX results_by_key ON results (project, kernel, device, problem, revision);
CREATE INDEX results_by_project ON results (project, revision);
CREATE INDEX results_by_family ON results (family, revision)
  WHERE promoted = 1 AND replaced IS NULL;
CREATE INDEX results_by_artifact ON results (artifact) WHERE artifact IS NOT NULL;
CREATE INDEX results_imported ON results (project, kernel) WHERE imported = 1;
CREATE INDEX results_by_size ON results (family, size, replaced, point, terms, promoted)
  WHERE promoted = 1;
CREATE INDEX misses_by_job ON misses (job) WHERE job IS NOT NULL;
CREATE INDEX misses_by_demand ON misses (count DESC, id);
CREATE INDEX stakes_by_project ON stakes (project, place);
CREATE INDEX holdings_by_blob ON holdings (sha256);
CREATE INDEX nodes_by_name ON nodes (name);
CREATE INDEX nodes_by_expiry ON nodes (lost, expires_ms);
CREATE INDEX devices_by_node ON devices (node);
CREATE INDEX devices_by_holder ON devices (holder);
CREATE INDEX devices_by_model ON devices (class, setup);
CREATE INDEX idlers_by_class ON idlers (class, since_ms, holder);
CREATE INDEX jobs_by_holder ON jobs (holder) WHERE state = 'running';
COMMIT;
