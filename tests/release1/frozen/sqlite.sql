BEGIN TRANSACTION;
CREATE TABLE "django_migrations" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "app" varchar(255) NOT NULL, "name" varchar(255) NOT NULL, "applied" datetime NOT NULL);
INSERT INTO "django_migrations" VALUES(1,'django_leasejobs','0001_initial','2026-12-25 19:50:45.654170');
CREATE TABLE "leasejobs_batch" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "key" text NULL, "name" text DEFAULT '' NOT NULL, "total" bigint DEFAULT 0 NOT NULL, "duplicates" bigint DEFAULT 0 NOT NULL, "first_member_id" bigint NULL, "last_member_id" bigint NULL, "pruned_cancelled" bigint DEFAULT 0 NOT NULL, "pruned_dead" bigint DEFAULT 0 NOT NULL, "on_finish" text NULL, "on_success" text NULL, "on_finish_job_id" bigint NULL, "on_success_job_id" bigint NULL, "parent_job_id" bigint NULL, "awaited_job_id" bigint NULL, "created_at" datetime NOT NULL, "finished_at" datetime NULL, "succeeded_at" datetime NULL, "cancelled_at" datetime NULL, "closed_at" datetime NULL);
INSERT INTO "leasejobs_batch" VALUES(1,'succeeded','shop.jobs.echo',2,0,25,26,0,0,'{"name":"shop.jobs.report","aliases":[],"queue":"reports","priority":0,"key_until":604800.0,"run_at":null,"delay":0.0,"batch_id":null,"args":"[\"succeeded finish\"]","kwargs":"{}","key":null,"limit_key":null,"meta":null}','{"name":"shop.jobs.report","aliases":[],"queue":"default","priority":0,"key_until":604800.0,"run_at":null,"delay":0.0,"batch_id":null,"args":"[\"succeeded success\"]","kwargs":"{}","key":null,"limit_key":null,"meta":null}',27,28,NULL,NULL,'2026-12-25 19:50:51.465809','2026-12-25 19:50:51.575659','2026-12-25 19:50:51.575659',NULL,'2026-12-25 19:50:51.575659');
INSERT INTO "leasejobs_batch" VALUES(2,'incomplete','shop.jobs.echo',2,0,29,30,0,0,'{"name":"shop.jobs.report","aliases":[],"queue":"reports","priority":0,"key_until":604800.0,"run_at":null,"delay":0.0,"batch_id":null,"args":"[\"incomplete finish\"]","kwargs":"{}","key":null,"limit_key":null,"meta":null}','{"name":"shop.jobs.report","aliases":[],"queue":"default","priority":0,"key_until":604800.0,"run_at":null,"delay":0.0,"batch_id":null,"args":"[\"incomplete success\"]","kwargs":"{}","key":null,"limit_key":null,"meta":null}',31,NULL,NULL,30,'2026-12-25 19:50:51.586770','2026-12-25 19:50:51.652847',NULL,NULL,NULL);
INSERT INTO "leasejobs_batch" VALUES(3,NULL,'shop.jobs.echo',1,0,32,32,0,0,'{"name":"shop.jobs.report","aliases":[],"queue":"default","priority":0,"key_until":604800.0,"run_at":null,"delay":0.0,"batch_id":null,"args":"[\"cancelled finish\"]","kwargs":"{}","key":null,"limit_key":null,"meta":null}',NULL,33,NULL,NULL,NULL,'2026-12-25 19:50:51.667902','2026-12-25 19:50:51.721488',NULL,'2026-12-25 19:50:51.676668','2026-12-25 19:50:51.721488');
INSERT INTO "leasejobs_batch" VALUES(4,'job:34:1','shop.jobs.echo',1,0,35,35,0,0,NULL,NULL,NULL,NULL,34,34,'2026-12-25 19:50:51.784359','2026-12-25 19:50:51.883653','2026-12-25 19:50:51.883653',NULL,NULL);
INSERT INTO "leasejobs_batch" VALUES(5,NULL,'shop.jobs.welcome',2,1,54,55,0,0,'{"name":"shop.jobs.report","aliases":[],"queue":"default","priority":0,"key_until":604800.0,"run_at":null,"delay":0.0,"batch_id":null,"args":"[\"running finish\"]","kwargs":"{}","key":null,"limit_key":null,"meta":null}','{"name":"shop.jobs.report","aliases":[],"queue":"reports","priority":9,"key_until":604800.0,"run_at":null,"delay":0.0,"batch_id":null,"args":"[\"running success\"]","kwargs":"{}","key":"last","limit_key":null,"meta":null}',NULL,NULL,NULL,55,'2026-12-25 19:50:53.331966',NULL,NULL,NULL,NULL);
CREATE TABLE "leasejobs_deadletter" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "token" bigint NOT NULL, "name" text NOT NULL, "queue" text NOT NULL, "error" text NOT NULL, "exception" text NOT NULL, "frame" text NOT NULL, "cause" text NOT NULL, "died_at" datetime NOT NULL, "closed_at" datetime NULL, "resolution" text DEFAULT '' NOT NULL, "old_args" text NULL, "old_kwargs" text NULL, "job_id" bigint NOT NULL, CONSTRAINT "leasejobs_letter_once" UNIQUE ("job_id", "token"));
INSERT INTO "leasejobs_deadletter" VALUES(1,1,'shop.tasks.add','default','ValueError: A negative number.','builtins.ValueError','shop.tasks.add','cf68988afcb4','2026-12-25 19:50:50.952670',NULL,'',NULL,NULL,16);
INSERT INTO "leasejobs_deadletter" VALUES(2,1,'shop.jobs.ship','default','GiveUp: There is no carrier.','django_leasejobs.exceptions.GiveUp','shop.jobs.ship','a4e2dafaee77','2026-12-25 19:50:51.046786',NULL,'',NULL,NULL,18);
INSERT INTO "leasejobs_deadletter" VALUES(3,1,'shop.jobs.ship','default','GiveUp: There is no carrier.','django_leasejobs.exceptions.GiveUp','shop.jobs.ship','a4e2dafaee77','2026-12-25 19:50:51.096984','2026-12-25 19:50:53.294141','replayed','[1]','{}',19);
INSERT INTO "leasejobs_deadletter" VALUES(4,1,'shop.jobs.ship','default','GiveUp: There is no carrier.','django_leasejobs.exceptions.GiveUp','shop.jobs.ship','a4e2dafaee77','2026-12-25 19:50:51.149019','2026-12-25 19:50:51.374988','discarded',NULL,NULL,20);
INSERT INTO "leasejobs_deadletter" VALUES(5,1,'shop.jobs.ship','default','GiveUp: There is no carrier.','django_leasejobs.exceptions.GiveUp','shop.jobs.ship','a4e2dafaee77','2026-12-25 19:50:51.203417','2026-12-25 19:50:51.382322','replayed',NULL,NULL,21);
INSERT INTO "leasejobs_deadletter" VALUES(6,1,'shop.jobs.ship','default','GiveUp: There is no carrier.','django_leasejobs.exceptions.GiveUp','shop.jobs.ship','a4e2dafaee77','2026-12-25 19:50:51.250217','2026-12-25 19:50:53.300959','replayed',NULL,NULL,22);
INSERT INTO "leasejobs_deadletter" VALUES(7,1,'shop.jobs.ship','default','GiveUp: There is no carrier.','django_leasejobs.exceptions.GiveUp','shop.jobs.ship','a4e2dafaee77','2026-12-25 19:50:51.305122',NULL,'',NULL,NULL,23);
INSERT INTO "leasejobs_deadletter" VALUES(8,1,'shop.jobs.ship','default','GiveUp: There is no carrier.','django_leasejobs.exceptions.GiveUp','shop.jobs.ship','a4e2dafaee77','2026-12-25 19:50:51.359350',NULL,'',NULL,NULL,24);
INSERT INTO "leasejobs_deadletter" VALUES(9,2,'shop.jobs.ship','default','GiveUp: There is no carrier.','django_leasejobs.exceptions.GiveUp','shop.jobs.ship','a4e2dafaee77','2026-12-25 19:50:51.410740',NULL,'',NULL,NULL,21);
INSERT INTO "leasejobs_deadletter" VALUES(10,1,'shop.jobs.ship','default','GiveUp: There is no carrier.','django_leasejobs.exceptions.GiveUp','shop.jobs.ship','a4e2dafaee77','2026-12-25 19:50:51.626591',NULL,'',NULL,NULL,30);
CREATE TABLE "leasejobs_failure" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "token" bigint NOT NULL, "attempt" bigint NOT NULL, "kind" text NOT NULL, "counted" bool NOT NULL, "worker" text NOT NULL, "started_at" datetime NULL, "failed_at" datetime NOT NULL, "exception" text NOT NULL, "error" text NOT NULL, "traceback" text NOT NULL, "job_id" bigint NOT NULL, CONSTRAINT "leasejobs_failure_once" UNIQUE ("job_id", "token"));
INSERT INTO "leasejobs_failure" VALUES(1,1,1,'lost',1,'app1:8753:94346c','2026-12-25 19:50:48.550855','2026-12-25 19:50:48.565652','django_leasejobs.exceptions.JobLost','JobLost: Its runner exited with status 1.','',1);
INSERT INTO "leasejobs_failure" VALUES(2,2,2,'lost',1,'app1:8753:94346c','2026-12-25 19:50:49.264376','2026-12-25 19:50:49.280857','django_leasejobs.exceptions.JobLost','JobLost: Its runner exited with status 1.','',1);
INSERT INTO "leasejobs_failure" VALUES(3,3,3,'lost',1,'app1:8753:94346c','2026-12-25 19:50:49.289272','2026-12-25 19:50:50.038001','django_leasejobs.exceptions.JobLost','JobLost: Its runner exited with status 1.','',1);
INSERT INTO "leasejobs_failure" VALUES(4,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:50.174604','2026-12-25 19:50:50.181008','builtins.ConnectionError','ConnectionError: The bank is down.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 41, in charge
    raise ConnectionError("The bank is down.")
ConnectionError: The bank is down.
',5);
INSERT INTO "leasejobs_failure" VALUES(5,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:50.939434','2026-12-25 19:50:50.952670','builtins.ValueError','ValueError: A negative number.','Traceback (most recent call last):
  File "/srv/shop/shop/tasks.py", line 13, in add
    raise ValueError("A negative number.")
ValueError: A negative number.
',16);
INSERT INTO "leasejobs_failure" VALUES(6,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:50.990485','2026-12-25 19:50:50.999553','builtins.ValueError','ValueError: A negative number.','Traceback (most recent call last):
  File "/srv/shop/shop/tasks.py", line 13, in add
    raise ValueError("A negative number.")
ValueError: A negative number.
',17);
INSERT INTO "leasejobs_failure" VALUES(7,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:51.042538','2026-12-25 19:50:51.046786','django_leasejobs.exceptions.GiveUp','GiveUp: There is no carrier.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 48, in ship
    raise GiveUp("There is no carrier.")
django_leasejobs.exceptions.GiveUp: There is no carrier.
',18);
INSERT INTO "leasejobs_failure" VALUES(8,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:51.093529','2026-12-25 19:50:51.096984','django_leasejobs.exceptions.GiveUp','GiveUp: There is no carrier.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 48, in ship
    raise GiveUp("There is no carrier.")
django_leasejobs.exceptions.GiveUp: There is no carrier.
',19);
INSERT INTO "leasejobs_failure" VALUES(9,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:51.145496','2026-12-25 19:50:51.149019','django_leasejobs.exceptions.GiveUp','GiveUp: There is no carrier.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 48, in ship
    raise GiveUp("There is no carrier.")
django_leasejobs.exceptions.GiveUp: There is no carrier.
',20);
INSERT INTO "leasejobs_failure" VALUES(10,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:51.196487','2026-12-25 19:50:51.203417','django_leasejobs.exceptions.GiveUp','GiveUp: There is no carrier.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 48, in ship
    raise GiveUp("There is no carrier.")
django_leasejobs.exceptions.GiveUp: There is no carrier.
',21);
INSERT INTO "leasejobs_failure" VALUES(11,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:51.247409','2026-12-25 19:50:51.250217','django_leasejobs.exceptions.GiveUp','GiveUp: There is no carrier.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 48, in ship
    raise GiveUp("There is no carrier.")
django_leasejobs.exceptions.GiveUp: There is no carrier.
',22);
INSERT INTO "leasejobs_failure" VALUES(12,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:51.301208','2026-12-25 19:50:51.305122','django_leasejobs.exceptions.GiveUp','GiveUp: There is no carrier.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 48, in ship
    raise GiveUp("There is no carrier.")
django_leasejobs.exceptions.GiveUp: There is no carrier.
',23);
INSERT INTO "leasejobs_failure" VALUES(13,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:51.351629','2026-12-25 19:50:51.359350','django_leasejobs.exceptions.GiveUp','GiveUp: There is no carrier.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 48, in ship
    raise GiveUp("There is no carrier.")
django_leasejobs.exceptions.GiveUp: There is no carrier.
',24);
INSERT INTO "leasejobs_failure" VALUES(14,2,2,'raised',1,'app1:8753:94346c','2026-12-25 19:50:51.404338','2026-12-25 19:50:51.410740','django_leasejobs.exceptions.GiveUp','GiveUp: There is no carrier.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 48, in ship
    raise GiveUp("There is no carrier.")
django_leasejobs.exceptions.GiveUp: There is no carrier.
',21);
INSERT INTO "leasejobs_failure" VALUES(15,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:51.604938','2026-12-25 19:50:51.626591','django_leasejobs.exceptions.GiveUp','GiveUp: There is no carrier.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 48, in ship
    raise GiveUp("There is no carrier.")
django_leasejobs.exceptions.GiveUp: There is no carrier.
',30);
INSERT INTO "leasejobs_failure" VALUES(16,1,1,'raised',1,'app1:8753:94346c','2026-12-25 19:50:51.780177','2026-12-25 19:50:51.789630','builtins.ConnectionError','ConnectionError: It failed after its batch was stored.','Traceback (most recent call last):
  File "/srv/shop/shop/jobs.py", line 115, in fan_out
    raise ConnectionError("It failed after its batch was stored.")
ConnectionError: It failed after its batch was stored.
',34);
CREATE TABLE "leasejobs_job" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" text NOT NULL, "queue" text NOT NULL, "state" text NOT NULL, "priority" smallint DEFAULT 0 NOT NULL, "args" text NOT NULL, "kwargs" text NOT NULL, "meta" text NULL, "enqueued_at" datetime NOT NULL, "run_at" datetime NOT NULL, "due_at" datetime NULL, "started_at" datetime NULL, "finished_at" datetime NULL, "attempts" bigint DEFAULT 0 NOT NULL, "failures" integer DEFAULT 0 NOT NULL, "losses" integer DEFAULT 0 NOT NULL, "apart" bool DEFAULT 0 NOT NULL, "token" bigint DEFAULT 0 NOT NULL, "leased_by" text DEFAULT '' NOT NULL, "leased_until" datetime NULL, "cancel_requested" bool DEFAULT 0 NOT NULL, "declined" text NULL, "key" text NULL, "key_held" bool DEFAULT 0 NOT NULL, "key_until" text NULL, "key_seconds" real NULL, "key_expires_at" datetime NULL, "limit_key" text NULL, "progress_done" bigint NULL, "progress_total" bigint NULL, "checkpoint" text NULL, "result" text NULL, "batch_id" bigint NULL);
INSERT INTO "leasejobs_job" VALUES(1,'shop.jobs.crash','default','ready',0,'[]','{}',NULL,'2026-12-25 19:50:46.882374','2026-12-25 19:50:53.281466','2026-12-25 19:50:53.281466','2026-12-25 19:50:49.289272',NULL,3,3,3,1,3,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(2,'shop.jobs.tick','default','done',0,'[]','{}','{"schedule":"pulse","occurrence":"2026-12-25T19:50:46+00:00","zone":"UTC"}','2026-12-25 19:50:47.891034','2026-12-25 19:50:47.891034','2026-12-25 19:50:47.891034','2026-12-25 19:50:49.264376','2026-12-25 19:50:49.268160',1,0,0,0,2,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"$type":"datetime","value":"2026-12-25T19:50:46+00:00","zone":"UTC"}',NULL);
INSERT INTO "leasejobs_job" VALUES(3,'shop.jobs.tick','default','done',0,'[]','{}','{"schedule":"pulse","occurrence":"2026-12-25T19:50:50+00:00","zone":"UTC"}','2026-12-25 19:50:50.004858','2026-12-25 19:50:50.004858','2026-12-25 19:50:50.004858','2026-12-25 19:50:50.021200','2026-12-25 19:50:50.025050',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"$type":"datetime","value":"2026-12-25T19:50:50+00:00","zone":"UTC"}',NULL);
INSERT INTO "leasejobs_job" VALUES(4,'shop.jobs.echo','default','done',0,'[{"json":[null,true,0,-1000000000000000000000000000000,1.0,0.1,1e+300,[],{}],"text":"''Zoë'' \"🙂\" \\ %s %(x)s\n-- ;","aware":{"$type":"datetime","value":"2026-01-02T03:04:05.678901+00:00"},"naive":{"$type":"datetime","value":"2026-01-02T03:04:00"},"offset":{"$type":"datetime","value":"2026-01-02T00:00:00+05:30"},"second_pass":{"$type":"datetime","value":"2026-10-25T02:30:00+01:00","zone":"Europe/Berlin","fold":1},"date":{"$type":"date","value":"2026-02-28"},"time":{"$type":"time","value":"23:59:59.000001"},"timedelta":{"$type":"timedelta","value":[-1,2,3]},"decimal":{"$type":"decimal","value":"10.50"},"uuid":{"$type":"uuid","value":"12345678-1234-5678-1234-567812345678"},"looks_tagged":{"$type":"dict","value":[["$type","date"],["value",[{"$type":"date","value":"2026-01-01"}]]]}}]','{"named":[1,2]}',NULL,'2026-12-25 19:50:50.084149','2026-12-25 19:50:50.084149','2026-12-25 19:50:50.084149','2026-12-25 19:50:50.123564','2026-12-25 19:50:50.126422',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'[[{"json":[null,true,0,-1000000000000000000000000000000,1.0,0.1,1e+300,[],{}],"text":"''Zoë'' \"🙂\" \\ %s %(x)s\n-- ;","aware":{"$type":"datetime","value":"2026-01-02T03:04:05.678901+00:00"},"naive":{"$type":"datetime","value":"2026-01-02T03:04:00"},"offset":{"$type":"datetime","value":"2026-01-02T00:00:00+05:30"},"second_pass":{"$type":"datetime","value":"2026-10-25T02:30:00+01:00","zone":"Europe/Berlin","fold":1},"date":{"$type":"date","value":"2026-02-28"},"time":{"$type":"time","value":"23:59:59.000001"},"timedelta":{"$type":"timedelta","value":[-1,2,3]},"decimal":{"$type":"decimal","value":"10.50"},"uuid":{"$type":"uuid","value":"12345678-1234-5678-1234-567812345678"},"looks_tagged":{"$type":"dict","value":[["$type","date"],["value",[{"$type":"date","value":"2026-01-01"}]]]}}],{"named":[1,2]}]',NULL);
INSERT INTO "leasejobs_job" VALUES(5,'shop.jobs.charge','default','scheduled',0,'[{"json":[null,true,0,-1000000000000000000000000000000,1.0,0.1,1e+300,[],{}],"text":"''Zoë'' \"🙂\" \\ %s %(x)s\n-- ;","aware":{"$type":"datetime","value":"2026-01-02T03:04:05.678901+00:00"},"naive":{"$type":"datetime","value":"2026-01-02T03:04:00"},"offset":{"$type":"datetime","value":"2026-01-02T00:00:00+05:30"},"second_pass":{"$type":"datetime","value":"2026-10-25T02:30:00+01:00","zone":"Europe/Berlin","fold":1},"date":{"$type":"date","value":"2026-02-28"},"time":{"$type":"time","value":"23:59:59.000001"},"timedelta":{"$type":"timedelta","value":[-1,2,3]},"decimal":{"$type":"decimal","value":"10.50"},"uuid":{"$type":"uuid","value":"12345678-1234-5678-1234-567812345678"},"looks_tagged":{"$type":"dict","value":[["$type","date"],["value",[{"$type":"date","value":"2026-01-01"}]]]}}]','{"z":1,"a":{"$type":"decimal","value":"10.50"}}',NULL,'2026-12-25 19:50:50.132098','2026-12-25 20:45:26.512650','2026-12-25 20:45:26.512650','2026-12-25 19:50:50.174604',NULL,1,1,0,0,1,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'"0b2962d8-1866-5ec5-b782-769f4268698d"',NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(6,'shop.jobs.wait_for_stock','default','scheduled',0,'[]','{}',NULL,'2026-12-25 19:50:50.206158','2026-12-25 20:50:50.228415','2026-12-25 20:50:50.228415','2026-12-25 19:50:50.225570',NULL,1,0,0,0,1,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(7,'shop.jobs.welcome','default','done',0,'[1]','{}',NULL,'2026-12-25 19:50:50.235441','2026-12-25 19:50:50.235441','2026-12-25 19:50:50.235441','2026-12-25 19:50:50.277510','2026-12-25 19:50:50.280842',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,'1',1,'expired',3110400000.0,'2125-07-19 19:50:50.280842',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(8,'shop.jobs.nudge','default','done',0,'[1]','{}',NULL,'2026-12-25 19:50:50.282679','2026-12-25 19:50:50.282679','2026-12-25 19:50:50.282679','2026-12-25 19:50:50.331004','2026-12-25 19:50:50.334957',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,'1',1,'expired',1.0,'2026-12-25 19:50:51.334957',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(9,'shop.jobs.bill','default','done',0,'["invoice:1"]','{}',NULL,'2026-12-25 19:50:50.357533','2026-12-25 19:50:50.357533','2026-12-25 19:50:50.357533','2026-12-25 19:50:50.382636','2026-12-25 19:50:50.391356',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'true',NULL);
INSERT INTO "leasejobs_job" VALUES(10,'shop.jobs.bill','default','done',0,'["invoice:2"]','{"keep":1}',NULL,'2026-12-25 19:50:50.407065','2026-12-25 19:50:50.407065','2026-12-25 19:50:50.407065','2026-12-25 19:50:50.434790','2026-12-25 19:50:50.446579',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'true',NULL);
INSERT INTO "leasejobs_job" VALUES(11,'shop.jobs.gift','default','done',0,'[1]','{}',NULL,'2026-12-25 19:50:50.456578','2026-12-25 19:50:50.456578','2026-12-25 19:50:50.456578','2026-12-25 19:50:50.489723','2026-12-25 19:50:50.498513',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,'shop.jobs.gift 1',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(12,'shop.jobs.gift','default','done',0,'[1]','{}',NULL,'2026-12-25 19:50:50.514497','2026-12-25 19:50:50.514497','2026-12-25 19:50:50.514497','2026-12-25 19:50:50.540629','2026-12-25 19:50:50.544590',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,'shop.jobs.gift 1',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(13,'shop.jobs.gift','default','blocked',0,'[1]','{}',NULL,'2026-12-25 19:50:50.561857','2026-12-25 19:50:50.561857','2026-12-25 19:50:50.561857',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,'shop.jobs.gift 1',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(14,'shop.jobs.ping','default','done',0,'[]','{}',NULL,'2026-12-25 19:50:50.564107','2026-12-25 19:50:50.564107','2026-12-25 19:50:50.564107','2026-12-25 19:50:50.592889','2026-12-25 19:50:50.600954',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,'shop.jobs.ping',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(15,'shop.tasks.add','default','done',5,'[1]','{"b":2}',NULL,'2026-12-25 19:50:50.612098','2026-12-25 19:50:50.612098','2026-12-25 19:50:50.612098','2026-12-25 19:50:50.646914','2026-12-25 19:50:50.881375',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'3',NULL);
INSERT INTO "leasejobs_job" VALUES(16,'shop.tasks.add','default','dead',5,'[-1,2]','{}',NULL,'2026-12-25 19:50:50.890180','2026-12-25 19:50:50.890180','2026-12-25 19:50:50.952670','2026-12-25 19:50:50.939434','2026-12-25 19:50:50.952670',1,1,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(17,'shop.tasks.add@patient','default','scheduled',5,'[-2,5]','{}',NULL,'2026-12-25 19:50:50.966238','2026-12-25 20:49:42.630430','2026-12-25 20:49:42.630430','2026-12-25 19:50:50.990485',NULL,1,1,0,0,1,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(18,'shop.jobs.ship','default','dead',0,'[0]','{}',NULL,'2026-12-25 19:50:51.015256','2026-12-25 19:50:51.015256','2026-12-25 19:50:51.046786','2026-12-25 19:50:51.042538','2026-12-25 19:50:51.046786',1,1,0,0,1,'app1:8753:94346c',NULL,0,NULL,'0',1,'expired',604800.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(19,'shop.jobs.ship','default','ready',0,'[]','{"number":{"$type":"decimal","value":"10.50"}}',NULL,'2026-12-25 19:50:51.048597','2026-12-25 19:50:53.294954','2026-12-25 19:50:53.294954','2026-12-25 19:50:51.093529',NULL,1,0,0,0,1,'',NULL,0,NULL,'1',0,'expired',604800.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(20,'shop.jobs.ship','default','dead',0,'[2]','{}',NULL,'2026-12-25 19:50:51.122529','2026-12-25 19:50:51.122529','2026-12-25 19:50:51.149019','2026-12-25 19:50:51.145496','2026-12-25 19:50:51.149019',1,1,0,0,1,'app1:8753:94346c',NULL,0,NULL,'2',0,'expired',604800.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(21,'shop.jobs.ship','default','dead',0,'[3]','{}',NULL,'2026-12-25 19:50:51.150729','2026-12-25 19:50:51.382769','2026-12-25 19:50:51.410740','2026-12-25 19:50:51.404338','2026-12-25 19:50:51.410740',2,1,0,0,2,'app1:8753:94346c',NULL,0,NULL,'3',1,'expired',604800.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(22,'shop.jobs.ship','default','ready',0,'[4]','{}',NULL,'2026-12-25 19:50:51.224445','2026-12-25 19:50:53.301288','2026-12-25 19:50:53.301288','2026-12-25 19:50:51.247409',NULL,1,0,0,0,1,'',NULL,0,NULL,'4',1,'expired',604800.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(23,'shop.jobs.ship','default','dead',0,'[5]','{}',NULL,'2026-12-25 19:50:51.254200','2026-12-25 19:50:51.254200','2026-12-25 19:50:51.305122','2026-12-25 19:50:51.301208','2026-12-25 19:50:51.305122',1,1,0,0,1,'app1:8753:94346c',NULL,0,NULL,'5',1,'expired',604800.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(24,'shop.jobs.ship','default','dead',0,'[6]','{}',NULL,'2026-12-25 19:50:51.332062','2026-12-25 19:50:51.332062','2026-12-25 19:50:51.359350','2026-12-25 19:50:51.351629','2026-12-25 19:50:51.359350',1,1,0,0,1,'app1:8753:94346c',NULL,0,NULL,'6',1,'expired',604800.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(25,'shop.jobs.echo','default','done',0,'["succeeded"]','{}',NULL,'2026-12-25 19:50:51.466304','2026-12-25 19:50:51.466304','2026-12-25 19:50:51.466304','2026-12-25 19:50:51.513565','2026-12-25 19:50:51.515651',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'[["succeeded"],{}]',1);
INSERT INTO "leasejobs_job" VALUES(26,'shop.jobs.echo','default','done',0,'[]','{}',NULL,'2026-12-25 19:50:51.466934','2026-12-25 19:50:51.466934','2026-12-25 19:50:51.466934','2026-12-25 19:50:51.513565','2026-12-25 19:50:51.516783',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'[[],{}]',1);
INSERT INTO "leasejobs_job" VALUES(27,'shop.jobs.report','reports','ready',0,'["succeeded finish"]','{}','{"batch":1,"counts":{"total":2,"done":2,"dead":0,"cancelled":0,"duplicates":0}}','2026-12-25 19:50:51.571325','2026-12-25 19:50:51.571325','2026-12-25 19:50:51.571325',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(28,'shop.jobs.report','default','done',0,'["succeeded success"]','{}','{"batch":1,"counts":{"total":2,"done":2,"dead":0,"cancelled":0,"duplicates":0}}','2026-12-25 19:50:51.574459','2026-12-25 19:50:51.574459','2026-12-25 19:50:51.574459','2026-12-25 19:50:51.604938','2026-12-25 19:50:51.620435',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'["succeeded success",2,2,0,0,0]',NULL);
INSERT INTO "leasejobs_job" VALUES(29,'shop.jobs.echo','default','done',0,'["incomplete"]','{}',NULL,'2026-12-25 19:50:51.587453','2026-12-25 19:50:51.587453','2026-12-25 19:50:51.587453','2026-12-25 19:50:51.604938','2026-12-25 19:50:51.635629',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'[["incomplete"],{}]',2);
INSERT INTO "leasejobs_job" VALUES(30,'shop.jobs.ship','default','dead',0,'[20]','{}',NULL,'2026-12-25 19:50:51.587998','2026-12-25 19:50:51.587998','2026-12-25 19:50:51.626591','2026-12-25 19:50:51.604938','2026-12-25 19:50:51.626591',1,1,0,0,1,'app1:8753:94346c',NULL,0,NULL,'20',1,'expired',604800.0,NULL,NULL,NULL,NULL,NULL,NULL,2);
INSERT INTO "leasejobs_job" VALUES(31,'shop.jobs.report','reports','ready',0,'["incomplete finish"]','{}','{"batch":2,"counts":{"total":2,"done":1,"dead":1,"cancelled":0,"duplicates":0}}','2026-12-25 19:50:51.649555','2026-12-25 19:50:51.649555','2026-12-25 19:50:51.649555',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(32,'shop.jobs.echo','default','cancelled',0,'[]','{}',NULL,'2026-12-25 19:50:51.668800','2026-12-25 20:50:51.668800','2026-12-25 20:50:51.668800',NULL,'2026-12-25 19:50:51.682913',0,0,0,0,0,'',NULL,1,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,3);
INSERT INTO "leasejobs_job" VALUES(33,'shop.jobs.report','default','done',0,'["cancelled finish"]','{}','{"batch":3,"counts":{"total":1,"done":0,"dead":0,"cancelled":1,"duplicates":0}}','2026-12-25 19:50:51.720649','2026-12-25 19:50:51.720649','2026-12-25 19:50:51.720649','2026-12-25 19:50:51.728615','2026-12-25 19:50:51.732326',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'["cancelled finish",1,0,0,1,0]',NULL);
INSERT INTO "leasejobs_job" VALUES(34,'shop.jobs.fan_out','default','scheduled',0,'[]','{}',NULL,'2026-12-25 19:50:51.734270','2026-12-25 20:36:34.290827','2026-12-25 20:36:34.290827','2026-12-25 19:50:51.780177',NULL,1,1,0,0,1,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(35,'shop.jobs.echo','default','done',0,'["child"]','{}',NULL,'2026-12-25 19:50:51.785321','2026-12-25 19:50:51.785321','2026-12-25 19:50:51.785321','2026-12-25 19:50:51.832593','2026-12-25 19:50:51.836278',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'[["child"],{}]',4);
INSERT INTO "leasejobs_job" VALUES(36,'shop.jobs.tick','default','done',0,'[]','{}','{"schedule":"pulse","occurrence":"2026-12-25T19:50:52+00:00","zone":"UTC"}','2026-12-25 19:50:52.004468','2026-12-25 19:50:52.004468','2026-12-25 19:50:52.004468','2026-12-25 19:50:52.019040','2026-12-25 19:50:52.021763',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"$type":"datetime","value":"2026-12-25T19:50:52+00:00","zone":"UTC"}',NULL);
INSERT INTO "leasejobs_job" VALUES(37,'shop.jobs.tick','default','done',0,'[]','{}','{"schedule":"poll","occurrence":"2026-12-25T19:50:52+00:00","zone":"UTC"}','2026-12-25 19:50:52.004468','2026-12-25 19:50:52.004468','2026-12-25 19:50:52.004468','2026-12-25 19:50:52.019040','2026-12-25 19:50:52.023048',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"$type":"datetime","value":"2026-12-25T19:50:52+00:00","zone":"UTC"}',NULL);
INSERT INTO "leasejobs_job" VALUES(38,'shop.jobs.tick','default','done',0,'[]','{}','{"schedule":"resting","occurrence":"2026-12-25T19:50:52+00:00","zone":"UTC"}','2026-12-25 19:50:52.004468','2026-12-25 19:50:52.004468','2026-12-25 19:50:52.004468','2026-12-25 19:50:52.019040','2026-12-25 19:50:52.023048',1,0,0,0,1,'app1:8753:94346c',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"$type":"datetime","value":"2026-12-25T19:50:52+00:00","zone":"UTC"}',NULL);
INSERT INTO "leasejobs_job" VALUES(39,'shop.jobs.copy_rows','default','leased',0,'["lease expired"]','{}',NULL,'2026-12-25 19:50:52.139397','2026-12-25 19:50:52.139397','2026-12-25 19:50:52.139397','2026-12-25 19:50:52.173954',NULL,1,0,0,0,1,'app1:8753:94346c','2026-12-25 19:51:02.173954',0,NULL,NULL,0,NULL,NULL,NULL,'shop.jobs.copy_rows lease expired',3,10,'{"after":{"$type":"date","value":"2026-03-01"}}',NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(40,'shop.jobs.copy_rows','default','leased',0,'["asked to stop"]','{}',NULL,'2026-12-25 19:50:52.724375','2026-12-25 19:50:52.724375','2026-12-25 19:50:52.724375','2026-12-25 19:50:52.744445',NULL,1,0,0,0,1,'app1:8753:94346c','2026-12-25 19:51:02.744445',1,NULL,NULL,0,NULL,NULL,NULL,'shop.jobs.copy_rows asked to stop',3,10,'{"after":{"$type":"date","value":"2026-03-01"}}',NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(41,'shop.jobs.welcome','default','cancelled',0,'[2]','{}',NULL,'2026-12-25 19:50:53.302877','2026-12-25 19:50:53.302877','2026-12-25 19:50:53.302877',NULL,'2026-12-25 19:50:53.306616',0,0,0,0,0,'',NULL,1,NULL,'2',0,'expired',3110400000.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(42,'shop.jobs.echo','mail','ready',0,'[]','{}',NULL,'2026-12-25 19:50:53.307902','2026-12-25 19:50:53.307902','2026-12-25 19:50:53.307902',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(43,'shop.jobs.echo','default','ready',-3,'[{"json":[null,true,0,-1000000000000000000000000000000,1.0,0.1,1e+300,[],{}],"text":"''Zoë'' \"🙂\" \\ %s %(x)s\n-- ;","aware":{"$type":"datetime","value":"2026-01-02T03:04:05.678901+00:00"},"naive":{"$type":"datetime","value":"2026-01-02T03:04:00"},"offset":{"$type":"datetime","value":"2026-01-02T00:00:00+05:30"},"second_pass":{"$type":"datetime","value":"2026-10-25T02:30:00+01:00","zone":"Europe/Berlin","fold":1},"date":{"$type":"date","value":"2026-02-28"},"time":{"$type":"time","value":"23:59:59.000001"},"timedelta":{"$type":"timedelta","value":[-1,2,3]},"decimal":{"$type":"decimal","value":"10.50"},"uuid":{"$type":"uuid","value":"12345678-1234-5678-1234-567812345678"},"looks_tagged":{"$type":"dict","value":[["$type","date"],["value",[{"$type":"date","value":"2026-01-01"}]]]}}]','{"named":[1,2]}',NULL,'2026-12-25 19:50:53.309921','2026-12-25 19:50:53.309921','2026-12-25 19:50:53.309921',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,'given',1,'expired',604800.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(44,'shop.jobs.echo','default','scheduled',0,'[]','{}',NULL,'2026-12-25 19:50:53.312567','2026-12-25 19:50:54.312567','2026-12-25 19:50:54.312567',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(45,'shop.jobs.echo','default','scheduled',0,'[]','{}',NULL,'2026-12-25 19:50:53.315247','2999-01-01 00:00:00.000000','2999-01-01 00:00:00.000000',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(46,'shop.jobs.copy_rows','default','blocked',0,'["lease expired"]','{}',NULL,'2026-12-25 19:50:53.316886','2026-12-25 19:50:53.316886','2026-12-25 19:50:53.316886',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,'shop.jobs.copy_rows lease expired',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(47,'shop.jobs.ping','default','blocked',0,'[]','{}',NULL,'2026-12-25 19:50:53.318317','2026-12-25 19:50:53.318317','2026-12-25 19:50:53.318317',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,'shop.jobs.ping',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(48,'shop.jobs.reindex','default','ready',0,'[1]','{}',NULL,'2026-12-25 19:50:53.320195','2026-12-25 19:50:53.320195','2026-12-25 19:50:53.320195',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,'account 1',1,'started',0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(49,'shop.jobs.sync','default','ready',0,'[1]','{}',NULL,'2026-12-25 19:50:53.322338','2026-12-25 19:50:53.322338','2026-12-25 19:50:53.322338',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,'1',1,'finished',0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(50,'shop.jobs.bill','default','ready',0,'["invoice:1"]','{}',NULL,'2026-12-25 19:50:53.324228','2026-12-25 19:50:53.324228','2026-12-25 19:50:53.324228',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(51,'shop.jobs.bill','default','ready',0,'["invoice:2"]','{}',NULL,'2026-12-25 19:50:53.326626','2026-12-25 19:50:53.326626','2026-12-25 19:50:53.326626',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(52,'shop.tasks.add','default','ready',5,'[3,4]','{}',NULL,'2026-12-25 19:50:53.329761','2026-12-25 19:50:53.329761','2026-12-25 19:50:53.329761',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(54,'shop.jobs.welcome','default','ready',0,'[]','{"account":3}',NULL,'2026-12-25 19:50:53.334648','2026-12-25 19:50:53.333416','2026-12-25 19:50:53.334648',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,'3',1,'expired',3110400000.0,NULL,NULL,NULL,NULL,NULL,NULL,5);
INSERT INTO "leasejobs_job" VALUES(55,'shop.jobs.welcome','default','ready',0,'[]','{"account":4}',NULL,'2026-12-25 19:50:53.334648','2026-12-25 19:50:53.333416','2026-12-25 19:50:53.334648',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,'4',1,'expired',3110400000.0,NULL,NULL,NULL,NULL,NULL,NULL,5);
INSERT INTO "leasejobs_job" VALUES(56,'shop.jobs.tick','default','ready',0,'[]','{"since":{"$type":"date","value":"2026-01-01"}}','{"schedule":"nightly","occurrence":"2026-03-28T01:30:00+00:00","zone":"Europe/Berlin"}','2026-12-25 19:50:53.349222','2026-12-25 19:50:53.349222','2026-12-25 19:50:53.349222',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(57,'shop.jobs.tick','default','ready',0,'[]','{"since":{"$type":"date","value":"2026-01-01"}}','{"schedule":"nightly","occurrence":"2026-03-29T01:00:00+00:00","zone":"Europe/Berlin"}','2026-12-25 19:50:53.349222','2026-12-25 19:50:53.349222','2026-12-25 19:50:53.349222',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(58,'shop.jobs.tick','default','ready',0,'[]','{"since":{"$type":"date","value":"2026-01-01"}}','{"schedule":"nightly","occurrence":"2026-03-30T00:30:00+00:00","zone":"Europe/Berlin"}','2026-12-25 19:50:53.349222','2026-12-25 19:50:53.349222','2026-12-25 19:50:53.349222',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "leasejobs_job" VALUES(59,'shop.jobs.tick','reports','ready',7,'[{"json":[null,true,0,-1000000000000000000000000000000,1.0,0.1,1e+300,[],{}],"text":"''Zoë'' \"🙂\" \\ %s %(x)s\n-- ;","aware":{"$type":"datetime","value":"2026-01-02T03:04:05.678901+00:00"},"naive":{"$type":"datetime","value":"2026-01-02T03:04:00"},"offset":{"$type":"datetime","value":"2026-01-02T00:00:00+05:30"},"second_pass":{"$type":"datetime","value":"2026-10-25T02:30:00+01:00","zone":"Europe/Berlin","fold":1},"date":{"$type":"date","value":"2026-02-28"},"time":{"$type":"time","value":"23:59:59.000001"},"timedelta":{"$type":"timedelta","value":[-1,2,3]},"decimal":{"$type":"decimal","value":"10.50"},"uuid":{"$type":"uuid","value":"12345678-1234-5678-1234-567812345678"},"looks_tagged":{"$type":"dict","value":[["$type","date"],["value",[{"$type":"date","value":"2026-01-01"}]]]}}]','{}','{"schedule":"statement","occurrence":"2026-12-25T19:50:53.366417+00:00","zone":"Asia/Tokyo"}','2026-12-25 19:50:53.367744','2026-12-25 19:50:53.367744','2026-12-25 19:50:53.367744',NULL,NULL,0,0,0,0,0,'',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE "leasejobs_occurrence" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "outcome" text NOT NULL, "first_at" datetime NOT NULL, "last_at" datetime NOT NULL, "count" bigint NULL, "cron" text NOT NULL, "every" real NULL, "timezone" text NOT NULL, "job_id" bigint NULL, "schedule_id" bigint NOT NULL);
INSERT INTO "leasejobs_occurrence" VALUES(1,'fired','2026-12-25 19:50:46.000000','2026-12-25 19:50:46.000000',1,'',2.0,'UTC',2,2);
INSERT INTO "leasejobs_occurrence" VALUES(2,'overlap','2026-12-25 19:50:48.000000','2026-12-25 19:50:48.000000',1,'',2.0,'UTC',NULL,2);
INSERT INTO "leasejobs_occurrence" VALUES(3,'fired','2026-12-25 19:50:50.000000','2026-12-25 19:50:52.000000',2,'',2.0,'UTC',36,2);
INSERT INTO "leasejobs_occurrence" VALUES(4,'fired','2026-12-25 19:50:52.000000','2026-12-25 19:50:52.000000',1,'',2.0,'UTC',37,4);
INSERT INTO "leasejobs_occurrence" VALUES(5,'fired','2026-12-25 19:50:52.000000','2026-12-25 19:50:52.000000',1,'',2.0,'UTC',38,5);
INSERT INTO "leasejobs_occurrence" VALUES(6,'backfilled','2026-03-28 01:30:00.000000','2026-03-30 00:30:00.000000',3,'30 2 * * *',NULL,'Europe/Berlin',58,1);
INSERT INTO "leasejobs_occurrence" VALUES(7,'manual','2026-12-25 19:50:53.366417','2026-12-25 19:50:53.366417',1,'0 9 * * 1',NULL,'Asia/Tokyo',59,3);
CREATE TABLE "leasejobs_once" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "key" text NOT NULL, "created_at" datetime NOT NULL, "expires_at" datetime NULL, CONSTRAINT "leasejobs_once_key" UNIQUE ("key"));
INSERT INTO "leasejobs_once" VALUES(1,'invoice:1','2026-12-25 19:50:50.388749',NULL);
INSERT INTO "leasejobs_once" VALUES(2,'invoice:2','2026-12-25 19:50:50.441560','2026-12-25 19:50:51.441560');
CREATE TABLE "leasejobs_queue" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" text NOT NULL, "paused_at" datetime NULL, "resumed_at" datetime NULL, CONSTRAINT "leasejobs_queue_name" UNIQUE ("name"));
INSERT INTO "leasejobs_queue" VALUES(1,'mail','2026-12-25 19:50:53.307331',NULL);
CREATE TABLE "leasejobs_schedule" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(255) NOT NULL UNIQUE, "handler" varchar(255) NOT NULL, "args" text NOT NULL, "kwargs" text NOT NULL, "queue" varchar(255) NOT NULL, "priority" smallint NULL, "cron" varchar(500) NOT NULL, "every" real NULL, "timezone" varchar(100) NOT NULL, "catch_up" varchar(10) NOT NULL, "overlap" varchar(10) NOT NULL, "late_after" real NOT NULL, "declared" bool NOT NULL, "declaration" text NULL, "paused_at" datetime NULL, "retired_at" datetime NULL, "next_run_at" datetime NULL, "stopped_from" datetime NULL, "error" text NOT NULL, "retry_at" datetime NULL, "last_occurrence" datetime NULL, "last_job_id" bigint NULL);
INSERT INTO "leasejobs_schedule" VALUES(1,'nightly','shop.jobs.tick','[]','{"since":{"$type":"date","value":"2026-01-01"}}','',NULL,'30 2 * * *',NULL,'Europe/Berlin','latest','allow',300.0,1,'{"versions":["3f54a96601161de0"],"workers":["app1:8753:94346c"],"written_at":1798228245.727894}',NULL,NULL,'2026-12-26 01:30:00.000000',NULL,'',NULL,'2026-03-30 00:30:00.000000',58);
INSERT INTO "leasejobs_schedule" VALUES(2,'pulse','shop.jobs.tick','[]','{}','',NULL,'',2.0,'UTC','latest','skip',60.0,1,'{"versions":["77e43d8d27b67dce"],"workers":["app1:8753:94346c"],"written_at":1798228245.727894}',NULL,NULL,'2026-12-25 19:50:54.000000',NULL,'',NULL,'2026-12-25 19:50:52.000000',36);
INSERT INTO "leasejobs_schedule" VALUES(3,'statement','shop.jobs.tick','[{"json":[null,true,0,-1000000000000000000000000000000,1.0,0.1,1e+300,[],{}],"text":"''Zoë'' \"🙂\" \\ %s %(x)s\n-- ;","aware":{"$type":"datetime","value":"2026-01-02T03:04:05.678901+00:00"},"naive":{"$type":"datetime","value":"2026-01-02T03:04:00"},"offset":{"$type":"datetime","value":"2026-01-02T00:00:00+05:30"},"second_pass":{"$type":"datetime","value":"2026-10-25T02:30:00+01:00","zone":"Europe/Berlin","fold":1},"date":{"$type":"date","value":"2026-02-28"},"time":{"$type":"time","value":"23:59:59.000001"},"timedelta":{"$type":"timedelta","value":[-1,2,3]},"decimal":{"$type":"decimal","value":"10.50"},"uuid":{"$type":"uuid","value":"12345678-1234-5678-1234-567812345678"},"looks_tagged":{"$type":"dict","value":[["$type","date"],["value",[{"$type":"date","value":"2026-01-01"}]]]}}]','{}','reports',7,'0 9 * * 1',NULL,'Asia/Tokyo','none','allow',300.0,0,NULL,NULL,NULL,'2026-12-28 00:00:00.000000',NULL,'',NULL,'2026-12-25 19:50:53.366417',59);
INSERT INTO "leasejobs_schedule" VALUES(4,'poll','shop.jobs.tick','[]','{}','',NULL,'',2.0,'UTC','latest','allow',300.0,0,NULL,NULL,NULL,'2026-12-25 19:50:54.000000',NULL,'',NULL,'2026-12-25 19:50:52.000000',37);
INSERT INTO "leasejobs_schedule" VALUES(5,'resting','shop.jobs.tick','[]','{}','',NULL,'',2.0,'UTC','latest','allow',300.0,0,NULL,'2026-12-25 19:50:52.055904',NULL,NULL,'2026-12-25 19:50:54.000000','',NULL,'2026-12-25 19:50:52.000000',38);
CREATE TABLE "leasejobs_start" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "limit_key" text NOT NULL, "job_id" bigint NOT NULL, "token" bigint NOT NULL, "started_at" datetime NOT NULL, "counts_until" datetime NOT NULL, CONSTRAINT "leasejobs_start_once" UNIQUE ("job_id", "token"));
INSERT INTO "leasejobs_start" VALUES(1,'shop.jobs.gift 1',11,1,'2026-12-25 19:50:50.497464','2122-10-23 19:51:00.489723');
INSERT INTO "leasejobs_start" VALUES(2,'shop.jobs.gift 1',12,1,'2026-12-25 19:50:50.543753','2122-10-23 19:51:00.540629');
INSERT INTO "leasejobs_start" VALUES(3,'shop.jobs.ping',14,1,'2026-12-25 19:50:50.596449','2026-12-25 19:51:01.592889');
CREATE TABLE "leasejobs_total" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "span" text NOT NULL, "start" datetime NOT NULL, "queue" text NOT NULL, "name" text NOT NULL, "measure" text NOT NULL, "value" real NOT NULL, CONSTRAINT "leasejobs_total_once" UNIQUE ("span", "start", "queue", "name", "measure"));
INSERT INTO "leasejobs_total" VALUES(1,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.bill','done',2.0);
INSERT INTO "leasejobs_total" VALUES(2,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.bill','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(3,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.bill','run_le_0.01',2.0);
INSERT INTO "leasejobs_total" VALUES(4,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.bill','run_sum',1.34921960001292973174e-02);
INSERT INTO "leasejobs_total" VALUES(5,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.bill','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(6,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.bill','wait_le_0.05',2.0);
INSERT INTO "leasejobs_total" VALUES(7,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.bill','wait_sum',5.28280735015869140625e-02);
INSERT INTO "leasejobs_total" VALUES(8,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.charge','failed',1.0);
INSERT INTO "leasejobs_total" VALUES(9,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.charge','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(10,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.charge','run_le_0.005',1.0);
INSERT INTO "leasejobs_total" VALUES(11,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.charge','run_sum',4.38138699996670766267e-03);
INSERT INTO "leasejobs_total" VALUES(12,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.charge','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(13,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.charge','wait_le_0.05',1.0);
INSERT INTO "leasejobs_total" VALUES(14,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.charge','wait_sum',4.25059795379638671875e-02);
INSERT INTO "leasejobs_total" VALUES(15,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.crash','failed',3.0);
INSERT INTO "leasejobs_total" VALUES(16,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.crash','run_count',3.0);
INSERT INTO "leasejobs_total" VALUES(17,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.crash','run_le_0.01',2.0);
INSERT INTO "leasejobs_total" VALUES(18,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.crash','run_le_0.025',1.0);
INSERT INTO "leasejobs_total" VALUES(19,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.crash','run_sum',2.89022029999159713042e-02);
INSERT INTO "leasejobs_total" VALUES(20,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.crash','wait_count',3.0);
INSERT INTO "leasejobs_total" VALUES(21,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.crash','wait_le_0.01',1.0);
INSERT INTO "leasejobs_total" VALUES(22,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.crash','wait_le_1',1.0);
INSERT INTO "leasejobs_total" VALUES(23,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.crash','wait_le_2.5',1.0);
INSERT INTO "leasejobs_total" VALUES(24,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.crash','wait_sum',2.3756198883056640625e+00);
INSERT INTO "leasejobs_total" VALUES(25,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.echo','done',1.0);
INSERT INTO "leasejobs_total" VALUES(26,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.echo','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(27,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.echo','run_le_0.005',1.0);
INSERT INTO "leasejobs_total" VALUES(28,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.echo','run_sum',1.01856699996005772845e-03);
INSERT INTO "leasejobs_total" VALUES(29,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.echo','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(30,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.echo','wait_le_0.05',1.0);
INSERT INTO "leasejobs_total" VALUES(31,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.echo','wait_sum',3.94151210784912109375e-02);
INSERT INTO "leasejobs_total" VALUES(32,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.gift','done',2.0);
INSERT INTO "leasejobs_total" VALUES(33,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.gift','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(34,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.gift','run_le_0.001',2.0);
INSERT INTO "leasejobs_total" VALUES(35,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.gift','run_sum',1.14010699996924813603e-03);
INSERT INTO "leasejobs_total" VALUES(36,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.gift','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(37,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.gift','wait_le_0.05',2.0);
INSERT INTO "leasejobs_total" VALUES(38,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.gift','wait_sum',5.92768192291259765625e-02);
INSERT INTO "leasejobs_total" VALUES(39,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.nudge','done',1.0);
INSERT INTO "leasejobs_total" VALUES(40,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.nudge','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(41,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.nudge','run_le_0.001',1.0);
INSERT INTO "leasejobs_total" VALUES(42,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.nudge','run_sum',0.000913517999947544);
INSERT INTO "leasejobs_total" VALUES(43,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.nudge','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(44,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.nudge','wait_le_0.05',1.0);
INSERT INTO "leasejobs_total" VALUES(45,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.nudge','wait_sum',0.0483248233795166);
INSERT INTO "leasejobs_total" VALUES(46,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ping','done',1.0);
INSERT INTO "leasejobs_total" VALUES(47,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ping','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(48,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ping','run_le_0.01',1.0);
INSERT INTO "leasejobs_total" VALUES(49,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ping','run_sum',5.16649099995447613764e-03);
INSERT INTO "leasejobs_total" VALUES(50,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ping','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(51,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ping','wait_le_0.05',1.0);
INSERT INTO "leasejobs_total" VALUES(52,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ping','wait_sum',2.87821292877197265625e-02);
INSERT INTO "leasejobs_total" VALUES(53,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ship','dead',4.0);
INSERT INTO "leasejobs_total" VALUES(54,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ship','failed',4.0);
INSERT INTO "leasejobs_total" VALUES(55,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ship','run_count',4.0);
INSERT INTO "leasejobs_total" VALUES(56,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ship','run_le_0.005',4.0);
INSERT INTO "leasejobs_total" VALUES(57,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ship','run_sum',6.41895599994768417673e-03);
INSERT INTO "leasejobs_total" VALUES(58,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ship','wait_count',4.0);
INSERT INTO "leasejobs_total" VALUES(59,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ship','wait_le_0.025',1.0);
INSERT INTO "leasejobs_total" VALUES(60,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ship','wait_le_0.05',3.0);
INSERT INTO "leasejobs_total" VALUES(61,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.ship','wait_sum',1.4093875885009765625e-01);
INSERT INTO "leasejobs_total" VALUES(62,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.tick','done',2.0);
INSERT INTO "leasejobs_total" VALUES(63,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.tick','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(64,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.tick','run_le_0.001',1.0);
INSERT INTO "leasejobs_total" VALUES(65,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.tick','run_le_0.005',1.0);
INSERT INTO "leasejobs_total" VALUES(66,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.tick','run_sum',1.93988499995612073689e-03);
INSERT INTO "leasejobs_total" VALUES(67,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.tick','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(68,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.tick','wait_le_0.025',1.0);
INSERT INTO "leasejobs_total" VALUES(69,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.tick','wait_le_2.5',1.0);
INSERT INTO "leasejobs_total" VALUES(70,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.tick','wait_sum',1.38968396186828613281e+00);
INSERT INTO "leasejobs_total" VALUES(71,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.welcome','done',1.0);
INSERT INTO "leasejobs_total" VALUES(72,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.welcome','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(73,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.welcome','run_le_0.001',1.0);
INSERT INTO "leasejobs_total" VALUES(74,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.welcome','run_sum',9.20582999924590694718e-04);
INSERT INTO "leasejobs_total" VALUES(75,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.welcome','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(76,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.welcome','wait_le_0.05',1.0);
INSERT INTO "leasejobs_total" VALUES(77,'ever','1970-01-01 00:00:00.000000','default','shop.jobs.welcome','wait_sum',0.0420689582824707);
INSERT INTO "leasejobs_total" VALUES(78,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add','dead',1.0);
INSERT INTO "leasejobs_total" VALUES(79,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add','done',1.0);
INSERT INTO "leasejobs_total" VALUES(80,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add','failed',1.0);
INSERT INTO "leasejobs_total" VALUES(81,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(82,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add','run_le_0.025',1.0);
INSERT INTO "leasejobs_total" VALUES(83,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add','run_le_0.25',1.0);
INSERT INTO "leasejobs_total" VALUES(84,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add','run_sum',1.61639616000002206419e-01);
INSERT INTO "leasejobs_total" VALUES(85,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(86,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add','wait_le_0.05',2.0);
INSERT INTO "leasejobs_total" VALUES(87,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add','wait_sum',8.40699672698974609375e-02);
INSERT INTO "leasejobs_total" VALUES(88,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add@patient','failed',1.0);
INSERT INTO "leasejobs_total" VALUES(89,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add@patient','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(90,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add@patient','run_le_0.01',1.0);
INSERT INTO "leasejobs_total" VALUES(91,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add@patient','run_sum',6.29692300003625859972e-03);
INSERT INTO "leasejobs_total" VALUES(92,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add@patient','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(93,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add@patient','wait_le_0.025',1.0);
INSERT INTO "leasejobs_total" VALUES(94,'ever','1970-01-01 00:00:00.000000','default','shop.tasks.add@patient','wait_sum',2.42469310760498046875e-02);
INSERT INTO "leasejobs_total" VALUES(95,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.bill','done',2.0);
INSERT INTO "leasejobs_total" VALUES(96,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.bill','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(97,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.bill','run_le_0.01',2.0);
INSERT INTO "leasejobs_total" VALUES(98,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.bill','run_sum',1.34921960001292973174e-02);
INSERT INTO "leasejobs_total" VALUES(99,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.bill','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(100,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.bill','wait_le_0.05',2.0);
INSERT INTO "leasejobs_total" VALUES(101,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.bill','wait_sum',5.28280735015869140625e-02);
INSERT INTO "leasejobs_total" VALUES(102,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.charge','failed',1.0);
INSERT INTO "leasejobs_total" VALUES(103,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.charge','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(104,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.charge','run_le_0.005',1.0);
INSERT INTO "leasejobs_total" VALUES(105,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.charge','run_sum',4.38138699996670766267e-03);
INSERT INTO "leasejobs_total" VALUES(106,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.charge','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(107,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.charge','wait_le_0.05',1.0);
INSERT INTO "leasejobs_total" VALUES(108,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.charge','wait_sum',4.25059795379638671875e-02);
INSERT INTO "leasejobs_total" VALUES(109,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.crash','failed',3.0);
INSERT INTO "leasejobs_total" VALUES(110,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.crash','run_count',3.0);
INSERT INTO "leasejobs_total" VALUES(111,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.crash','run_le_0.01',2.0);
INSERT INTO "leasejobs_total" VALUES(112,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.crash','run_le_0.025',1.0);
INSERT INTO "leasejobs_total" VALUES(113,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.crash','run_sum',2.89022029999159713042e-02);
INSERT INTO "leasejobs_total" VALUES(114,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.crash','wait_count',3.0);
INSERT INTO "leasejobs_total" VALUES(115,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.crash','wait_le_0.01',1.0);
INSERT INTO "leasejobs_total" VALUES(116,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.crash','wait_le_1',1.0);
INSERT INTO "leasejobs_total" VALUES(117,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.crash','wait_le_2.5',1.0);
INSERT INTO "leasejobs_total" VALUES(118,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.crash','wait_sum',2.3756198883056640625e+00);
INSERT INTO "leasejobs_total" VALUES(119,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.echo','done',1.0);
INSERT INTO "leasejobs_total" VALUES(120,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.echo','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(121,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.echo','run_le_0.005',1.0);
INSERT INTO "leasejobs_total" VALUES(122,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.echo','run_sum',1.01856699996005772845e-03);
INSERT INTO "leasejobs_total" VALUES(123,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.echo','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(124,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.echo','wait_le_0.05',1.0);
INSERT INTO "leasejobs_total" VALUES(125,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.echo','wait_sum',3.94151210784912109375e-02);
INSERT INTO "leasejobs_total" VALUES(126,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.gift','done',2.0);
INSERT INTO "leasejobs_total" VALUES(127,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.gift','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(128,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.gift','run_le_0.001',2.0);
INSERT INTO "leasejobs_total" VALUES(129,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.gift','run_sum',1.14010699996924813603e-03);
INSERT INTO "leasejobs_total" VALUES(130,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.gift','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(131,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.gift','wait_le_0.05',2.0);
INSERT INTO "leasejobs_total" VALUES(132,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.gift','wait_sum',5.92768192291259765625e-02);
INSERT INTO "leasejobs_total" VALUES(133,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.nudge','done',1.0);
INSERT INTO "leasejobs_total" VALUES(134,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.nudge','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(135,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.nudge','run_le_0.001',1.0);
INSERT INTO "leasejobs_total" VALUES(136,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.nudge','run_sum',0.000913517999947544);
INSERT INTO "leasejobs_total" VALUES(137,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.nudge','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(138,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.nudge','wait_le_0.05',1.0);
INSERT INTO "leasejobs_total" VALUES(139,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.nudge','wait_sum',0.0483248233795166);
INSERT INTO "leasejobs_total" VALUES(140,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ping','done',1.0);
INSERT INTO "leasejobs_total" VALUES(141,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ping','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(142,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ping','run_le_0.01',1.0);
INSERT INTO "leasejobs_total" VALUES(143,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ping','run_sum',5.16649099995447613764e-03);
INSERT INTO "leasejobs_total" VALUES(144,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ping','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(145,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ping','wait_le_0.05',1.0);
INSERT INTO "leasejobs_total" VALUES(146,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ping','wait_sum',2.87821292877197265625e-02);
INSERT INTO "leasejobs_total" VALUES(147,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ship','dead',4.0);
INSERT INTO "leasejobs_total" VALUES(148,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ship','failed',4.0);
INSERT INTO "leasejobs_total" VALUES(149,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ship','run_count',4.0);
INSERT INTO "leasejobs_total" VALUES(150,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ship','run_le_0.005',4.0);
INSERT INTO "leasejobs_total" VALUES(151,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ship','run_sum',6.41895599994768417673e-03);
INSERT INTO "leasejobs_total" VALUES(152,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ship','wait_count',4.0);
INSERT INTO "leasejobs_total" VALUES(153,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ship','wait_le_0.025',1.0);
INSERT INTO "leasejobs_total" VALUES(154,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ship','wait_le_0.05',3.0);
INSERT INTO "leasejobs_total" VALUES(155,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.ship','wait_sum',1.4093875885009765625e-01);
INSERT INTO "leasejobs_total" VALUES(156,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.tick','done',2.0);
INSERT INTO "leasejobs_total" VALUES(157,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.tick','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(158,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.tick','run_le_0.001',1.0);
INSERT INTO "leasejobs_total" VALUES(159,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.tick','run_le_0.005',1.0);
INSERT INTO "leasejobs_total" VALUES(160,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.tick','run_sum',1.93988499995612073689e-03);
INSERT INTO "leasejobs_total" VALUES(161,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.tick','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(162,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.tick','wait_le_0.025',1.0);
INSERT INTO "leasejobs_total" VALUES(163,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.tick','wait_le_2.5',1.0);
INSERT INTO "leasejobs_total" VALUES(164,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.tick','wait_sum',1.38968396186828613281e+00);
INSERT INTO "leasejobs_total" VALUES(165,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.welcome','done',1.0);
INSERT INTO "leasejobs_total" VALUES(166,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.welcome','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(167,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.welcome','run_le_0.001',1.0);
INSERT INTO "leasejobs_total" VALUES(168,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.welcome','run_sum',9.20582999924590694718e-04);
INSERT INTO "leasejobs_total" VALUES(169,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.welcome','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(170,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.welcome','wait_le_0.05',1.0);
INSERT INTO "leasejobs_total" VALUES(171,'hour','2026-12-25 19:00:00.000000','default','shop.jobs.welcome','wait_sum',0.0420689582824707);
INSERT INTO "leasejobs_total" VALUES(172,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add','dead',1.0);
INSERT INTO "leasejobs_total" VALUES(173,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add','done',1.0);
INSERT INTO "leasejobs_total" VALUES(174,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add','failed',1.0);
INSERT INTO "leasejobs_total" VALUES(175,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(176,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add','run_le_0.025',1.0);
INSERT INTO "leasejobs_total" VALUES(177,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add','run_le_0.25',1.0);
INSERT INTO "leasejobs_total" VALUES(178,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add','run_sum',1.61639616000002206419e-01);
INSERT INTO "leasejobs_total" VALUES(179,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(180,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add','wait_le_0.05',2.0);
INSERT INTO "leasejobs_total" VALUES(181,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add','wait_sum',8.40699672698974609375e-02);
INSERT INTO "leasejobs_total" VALUES(182,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add@patient','failed',1.0);
INSERT INTO "leasejobs_total" VALUES(183,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add@patient','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(184,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add@patient','run_le_0.01',1.0);
INSERT INTO "leasejobs_total" VALUES(185,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add@patient','run_sum',6.29692300003625859972e-03);
INSERT INTO "leasejobs_total" VALUES(186,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add@patient','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(187,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add@patient','wait_le_0.025',1.0);
INSERT INTO "leasejobs_total" VALUES(188,'hour','2026-12-25 19:00:00.000000','default','shop.tasks.add@patient','wait_sum',2.42469310760498046875e-02);
INSERT INTO "leasejobs_total" VALUES(189,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.bill','done',2.0);
INSERT INTO "leasejobs_total" VALUES(190,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.bill','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(191,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.bill','run_sum',1.34921960001292973174e-02);
INSERT INTO "leasejobs_total" VALUES(192,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.bill','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(193,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.bill','wait_sum',5.28280735015869140625e-02);
INSERT INTO "leasejobs_total" VALUES(194,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.charge','failed',1.0);
INSERT INTO "leasejobs_total" VALUES(195,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.charge','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(196,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.charge','run_sum',4.38138699996670766267e-03);
INSERT INTO "leasejobs_total" VALUES(197,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.charge','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(198,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.charge','wait_sum',4.25059795379638671875e-02);
INSERT INTO "leasejobs_total" VALUES(199,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.crash','failed',3.0);
INSERT INTO "leasejobs_total" VALUES(200,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.crash','run_count',3.0);
INSERT INTO "leasejobs_total" VALUES(201,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.crash','run_sum',2.89022029999159713042e-02);
INSERT INTO "leasejobs_total" VALUES(202,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.crash','wait_count',3.0);
INSERT INTO "leasejobs_total" VALUES(203,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.crash','wait_sum',2.3756198883056640625e+00);
INSERT INTO "leasejobs_total" VALUES(204,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.echo','done',1.0);
INSERT INTO "leasejobs_total" VALUES(205,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.echo','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(206,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.echo','run_sum',1.01856699996005772845e-03);
INSERT INTO "leasejobs_total" VALUES(207,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.echo','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(208,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.echo','wait_sum',3.94151210784912109375e-02);
INSERT INTO "leasejobs_total" VALUES(209,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.gift','done',2.0);
INSERT INTO "leasejobs_total" VALUES(210,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.gift','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(211,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.gift','run_sum',1.14010699996924813603e-03);
INSERT INTO "leasejobs_total" VALUES(212,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.gift','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(213,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.gift','wait_sum',5.92768192291259765625e-02);
INSERT INTO "leasejobs_total" VALUES(214,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.nudge','done',1.0);
INSERT INTO "leasejobs_total" VALUES(215,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.nudge','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(216,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.nudge','run_sum',0.000913517999947544);
INSERT INTO "leasejobs_total" VALUES(217,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.nudge','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(218,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.nudge','wait_sum',0.0483248233795166);
INSERT INTO "leasejobs_total" VALUES(219,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ping','done',1.0);
INSERT INTO "leasejobs_total" VALUES(220,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ping','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(221,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ping','run_sum',5.16649099995447613764e-03);
INSERT INTO "leasejobs_total" VALUES(222,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ping','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(223,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ping','wait_sum',2.87821292877197265625e-02);
INSERT INTO "leasejobs_total" VALUES(224,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ship','dead',4.0);
INSERT INTO "leasejobs_total" VALUES(225,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ship','failed',4.0);
INSERT INTO "leasejobs_total" VALUES(226,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ship','run_count',4.0);
INSERT INTO "leasejobs_total" VALUES(227,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ship','run_sum',6.41895599994768417673e-03);
INSERT INTO "leasejobs_total" VALUES(228,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ship','wait_count',4.0);
INSERT INTO "leasejobs_total" VALUES(229,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.ship','wait_sum',1.4093875885009765625e-01);
INSERT INTO "leasejobs_total" VALUES(230,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.tick','done',2.0);
INSERT INTO "leasejobs_total" VALUES(231,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.tick','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(232,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.tick','run_sum',1.93988499995612073689e-03);
INSERT INTO "leasejobs_total" VALUES(233,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.tick','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(234,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.tick','wait_sum',1.38968396186828613281e+00);
INSERT INTO "leasejobs_total" VALUES(235,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.welcome','done',1.0);
INSERT INTO "leasejobs_total" VALUES(236,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.welcome','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(237,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.welcome','run_sum',9.20582999924590694718e-04);
INSERT INTO "leasejobs_total" VALUES(238,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.welcome','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(239,'minute','2026-12-25 19:50:00.000000','default','shop.jobs.welcome','wait_sum',0.0420689582824707);
INSERT INTO "leasejobs_total" VALUES(240,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add','dead',1.0);
INSERT INTO "leasejobs_total" VALUES(241,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add','done',1.0);
INSERT INTO "leasejobs_total" VALUES(242,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add','failed',1.0);
INSERT INTO "leasejobs_total" VALUES(243,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add','run_count',2.0);
INSERT INTO "leasejobs_total" VALUES(244,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add','run_sum',1.61639616000002206419e-01);
INSERT INTO "leasejobs_total" VALUES(245,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add','wait_count',2.0);
INSERT INTO "leasejobs_total" VALUES(246,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add','wait_sum',8.40699672698974609375e-02);
INSERT INTO "leasejobs_total" VALUES(247,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add@patient','failed',1.0);
INSERT INTO "leasejobs_total" VALUES(248,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add@patient','run_count',1.0);
INSERT INTO "leasejobs_total" VALUES(249,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add@patient','run_sum',6.29692300003625859972e-03);
INSERT INTO "leasejobs_total" VALUES(250,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add@patient','wait_count',1.0);
INSERT INTO "leasejobs_total" VALUES(251,'minute','2026-12-25 19:50:00.000000','default','shop.tasks.add@patient','wait_sum',2.42469310760498046875e-02);
CREATE TABLE "leasejobs_trial" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "state" text NOT NULL, "name" text DEFAULT '' NOT NULL, "cause" text DEFAULT '' NOT NULL, "total" bigint DEFAULT 0 NOT NULL, "sample_job_ids" text NOT NULL, "released" bigint DEFAULT 0 NOT NULL, "failed_job_id" bigint NULL, "error" text DEFAULT '' NOT NULL, "created_at" datetime NOT NULL, "closed_at" datetime NULL);
INSERT INTO "leasejobs_trial" VALUES(1,'failed','shop.jobs.ship','a4e2dafaee77',1,'[21]',0,21,'It died again: GiveUp: There is no carrier.','2026-12-25 19:50:51.376591','2026-12-25 19:50:51.458039');
INSERT INTO "leasejobs_trial" VALUES(2,'trying','shop.jobs.ship','a4e2dafaee77',3,'[22]',0,NULL,'','2026-12-25 19:50:53.297611',NULL);
CREATE TABLE "leasejobs_trialletter" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "letter_id" bigint NOT NULL UNIQUE, "sample_job_id" bigint NULL, "trial_id" bigint NOT NULL);
INSERT INTO "leasejobs_trialletter" VALUES(2,6,22,2);
INSERT INTO "leasejobs_trialletter" VALUES(3,7,NULL,2);
INSERT INTO "leasejobs_trialletter" VALUES(4,8,NULL,2);
CREATE TABLE "leasejobs_watchedjob" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "occurrence" datetime NOT NULL, "job_id" bigint NOT NULL, "schedule_id" bigint NOT NULL);
INSERT INTO "leasejobs_watchedjob" VALUES(3,'2026-12-25 19:50:52.000000',36,2);
INSERT INTO "leasejobs_watchedjob" VALUES(4,'2026-12-25 19:50:52.000000',37,4);
INSERT INTO "leasejobs_watchedjob" VALUES(5,'2026-12-25 19:50:52.000000',38,5);
INSERT INTO "leasejobs_watchedjob" VALUES(6,'2026-03-30 00:30:00.000000',58,1);
INSERT INTO "leasejobs_watchedjob" VALUES(7,'2026-12-25 19:50:53.366417',59,3);
CREATE TABLE "leasejobs_worker" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" text NOT NULL, "host" text NOT NULL, "pid" bigint NOT NULL, "version" text NOT NULL, "queues" text NULL, "handlers" text NOT NULL, "schedules" text NOT NULL, "threads" integer NOT NULL, "grace" real NOT NULL, "started_at" datetime NOT NULL, "heartbeat_at" datetime NOT NULL, "expires_at" datetime NOT NULL, "stopped_at" datetime NULL, "tallies" bigint DEFAULT 0 NOT NULL, CONSTRAINT "leasejobs_worker_name" UNIQUE ("name"));
INSERT INTO "leasejobs_worker" VALUES(1,'app1:8753:94346c','app1',8753,'0.1.0','["default"]','["shop.jobs.bill","shop.jobs.charge","shop.jobs.copy_rows","shop.jobs.crash","shop.jobs.echo","shop.jobs.fan_out","shop.jobs.gift","shop.jobs.nudge","shop.jobs.ping","shop.jobs.reindex","shop.jobs.report","shop.jobs.ship","shop.jobs.sync","shop.jobs.tick","shop.jobs.wait_for_stock","shop.jobs.welcome"]','["nightly","pulse"]',8,25.0,'2026-12-25 19:50:47.866847','2026-12-25 19:50:51.202543','2026-12-25 19:51:01.202543',NULL,1);
CREATE INDEX "leasejobs_job_ready" ON "leasejobs_job" ("queue", (("priority" * -1)), "run_at", "id") WHERE (NOT "apart" AND "state" = 'ready');
CREATE INDEX "leasejobs_job_apart" ON "leasejobs_job" ("queue", (("priority" * -1)), "run_at", "id") WHERE ("apart" AND "state" = 'ready');
CREATE INDEX "leasejobs_job_blocked" ON "leasejobs_job" ("queue", "limit_key", (("priority" * -1)), "run_at", "id") WHERE "state" = 'blocked';
CREATE INDEX "leasejobs_job_scheduled" ON "leasejobs_job" ("run_at") WHERE "state" = 'scheduled';
CREATE INDEX "leasejobs_job_leased" ON "leasejobs_job" ("limit_key") WHERE "state" = 'leased';
CREATE INDEX "leasejobs_job_waiting" ON "leasejobs_job" ("queue", "state", "due_at") WHERE ("due_at" IS NOT NULL AND "state" IN ('scheduled', 'blocked', 'ready'));
CREATE INDEX "leasejobs_job_prunable" ON "leasejobs_job" ("state", "finished_at") WHERE (NOT "key_held" AND "state" IN ('done', 'cancelled'));
CREATE INDEX "leasejobs_job_key_expiry" ON "leasejobs_job" ("key_expires_at") WHERE "key_expires_at" IS NOT NULL;
CREATE INDEX "leasejobs_job_member" ON "leasejobs_job" ("batch_id", "state") WHERE ("batch_id" IS NOT NULL AND NOT ("state" = 'done'));
CREATE UNIQUE INDEX "leasejobs_job_key" ON "leasejobs_job" ("key", "name") WHERE "key_held";
CREATE UNIQUE INDEX "leasejobs_batch_key" ON "leasejobs_batch" ("key") WHERE "key" IS NOT NULL;
CREATE INDEX "leasejobs_batch_open" ON "leasejobs_batch" ("id") WHERE "closed_at" IS NULL;
CREATE INDEX "leasejobs_batch_closed" ON "leasejobs_batch" ("closed_at") WHERE "closed_at" IS NOT NULL;
CREATE INDEX "leasejobs_once_expiry" ON "leasejobs_once" ("expires_at") WHERE "expires_at" IS NOT NULL;
CREATE INDEX "leasejobs_start_limit" ON "leasejobs_start" ("limit_key", "started_at");
CREATE INDEX "leasejobs_start_expiry" ON "leasejobs_start" ("counts_until");
CREATE INDEX "leasejobs_trial_open" ON "leasejobs_trial" ("id") WHERE "closed_at" IS NULL;
CREATE INDEX "leasejobs_watchedjob_job_id_45ff478e" ON "leasejobs_watchedjob" ("job_id");
CREATE INDEX "leasejobs_letter_open" ON "leasejobs_deadletter" ("cause", "died_at", "queue") WHERE "closed_at" IS NULL;
CREATE INDEX "leasejobs_letter_died" ON "leasejobs_deadletter" ("died_at", "queue");
CREATE INDEX "leasejobs_letter_discarded" ON "leasejobs_deadletter" ("closed_at") WHERE "resolution" = 'discarded';
CREATE INDEX "leasejobs_schedule_due" ON "leasejobs_schedule" ((COALESCE("retry_at", "next_run_at"))) WHERE "next_run_at" IS NOT NULL;
CREATE INDEX "leasejobs_schedule_next" ON "leasejobs_schedule" ("next_run_at");
CREATE INDEX "leasejobs_schedule_broken" ON "leasejobs_schedule" ("retry_at") WHERE "retry_at" IS NOT NULL;
CREATE INDEX "leasejobs_schedule_declared" ON "leasejobs_schedule" ("id") WHERE "declared";
CREATE INDEX "leasejobs_occurrence_order" ON "leasejobs_occurrence" ("schedule_id", "id");
CREATE UNIQUE INDEX "leasejobs_occurrence_once" ON "leasejobs_occurrence" ("schedule_id", "first_at") WHERE "outcome" IN ('fired', 'backfilled');
CREATE INDEX "leasejobs_trial_rest" ON "leasejobs_trialletter" ("trial_id", "letter_id") WHERE "sample_job_id" IS NULL;
CREATE INDEX "leasejobs_trial_sample" ON "leasejobs_trialletter" ("trial_id") WHERE "sample_job_id" IS NOT NULL;
CREATE INDEX "leasejobs_watchedjob_order" ON "leasejobs_watchedjob" ("schedule_id", "id");
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('leasejobs_failure',16);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_deadletter',10);
INSERT INTO "sqlite_sequence" VALUES('django_migrations',1);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_schedule',5);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_job',59);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_worker',1);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_occurrence',7);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_watchedjob',7);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_once',2);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_start',3);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_total',251);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_trial',2);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_trialletter',4);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_batch',5);
INSERT INTO "sqlite_sequence" VALUES('leasejobs_queue',1);
COMMIT;
