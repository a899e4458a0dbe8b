--
-- PostgreSQL database dump
--

\restrict MAfRcvcEnNmoI7fCXAgmthmZZH4QZEWjE2yqvFH5avPZBuKgpKpl2N7SDmYeAgd

-- Dumped from database version 17.10
-- Dumped by pg_dump version 17.10

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: terraform_remote_state; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA terraform_remote_state;


--
-- Name: global_states_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.global_states_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: states; Type: TABLE; Schema: terraform_remote_state; Owner: -
--

CREATE TABLE terraform_remote_state.states (
    id bigint DEFAULT nextval('public.global_states_id_seq'::regclass) NOT NULL,
    name text,
    data text
);


--
-- Name: states_journal; Type: TABLE; Schema: terraform_remote_state; Owner: -
--

CREATE TABLE terraform_remote_state.states_journal (
    name text NOT NULL,
    "position" bigint NOT NULL,
    line text NOT NULL
);


--
-- Name: states_journal_position_seq; Type: SEQUENCE; Schema: terraform_remote_state; Owner: -
--

ALTER TABLE terraform_remote_state.states_journal ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME terraform_remote_state.states_journal_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Data for Name: states; Type: TABLE DATA; Schema: terraform_remote_state; Owner: -
--

COPY terraform_remote_state.states (id, name, data) FROM stdin;
1	default	{\n  "version": 4,\n  "terraform_version": "1.5.7",\n  "serial": 3,\n  "lineage": "c87d8f9b-8d15-4382-b56f-77ca5a964393",\n  "outputs": {},\n  "resources": [\n    {\n      "mode": "managed",\n      "type": "frozen_thing",\n      "name": "aside",\n      "provider": "provider[\\"registry.terraform.io/hashicorp/frozen\\"]",\n      "instances": [\n        {\n          "schema_version": 1,\n          "attributes": {"disk":{},"document":null,"extra":null,"id":"things/aside_old","labels":null,"limit":null,"name":"aside_old","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":"deleting","summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},\n          "sensitive_attributes": [[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],\n          "identity_schema_version": 2,\n          "identity": {\n            "name": "aside_old"\n          },\n          "private": "cGxhbm5lZCwgY3JlYXRlZA=="\n        }\n      ]\n    },\n    {\n      "mode": "managed",\n      "type": "frozen_thing",\n      "name": "removed",\n      "provider": "provider[\\"registry.terraform.io/hashicorp/frozen\\"]",\n      "instances": [\n        {\n          "schema_version": 1,\n          "attributes": {"disk":{},"document":null,"extra":null,"id":"things/removed","labels":null,"limit":null,"name":"removed","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},\n          "sensitive_attributes": [[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],\n          "identity_schema_version": 2,\n          "identity": {\n            "name": "removed"\n          },\n          "private": "cGxhbm5lZCwgY3JlYXRlZA=="\n        }\n      ]\n    },\n    {\n      "mode": "managed",\n      "type": "frozen_thing",\n      "name": "swapped",\n      "provider": "provider[\\"registry.terraform.io/hashicorp/frozen\\"]",\n      "instances": [\n        {\n          "schema_version": 1,\n          "attributes": {"disk":{},"document":null,"extra":null,"id":"things/swapped_old","labels":null,"limit":null,"name":"swapped_old","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},\n          "sensitive_attributes": [[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],\n          "identity_schema_version": 2,\n          "identity": {\n            "name": "swapped_old"\n          },\n          "private": "cGxhbm5lZCwgY3JlYXRlZA=="\n        }\n      ]\n    },\n    {\n      "mode": "managed",\n      "type": "frozen_thing",\n      "name": "updated",\n      "provider": "provider[\\"registry.terraform.io/hashicorp/frozen\\"]",\n      "instances": [\n        {\n          "schema_version": 1,\n          "attributes": {"disk":{},"document":null,"extra":null,"id":"things/updated","labels":null,"limit":null,"name":"updated","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},\n          "sensitive_attributes": [[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],\n          "identity_schema_version": 2,\n          "identity": {\n            "name": "updated"\n          },\n          "private": "cGxhbm5lZCwgY3JlYXRlZA=="\n        }\n      ]\n    }\n  ]\n}\n
\.


--
-- Data for Name: states_journal; Type: TABLE DATA; Schema: terraform_remote_state; Owner: -
--

COPY terraform_remote_state.states_journal (name, "position", line) FROM stdin;
default	11	c7d68a8e8ebdfbaf {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"changing":{"address":"frozen_thing.removed"}}]}\n
default	12	eeb82468e3138deb {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"unsettled":{"address":"frozen_ticket.it","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","clue":{"token":"802b13ce-fed2-4970-86ab-575fd5e459b1"},"instance":{"schema_version":0,"attributes":{"id":null,"stall_at":"sent"}}}},{"changing":{"address":"frozen_thing.updated"}}]}\n
default	13	5cf8ba1a72fb6848 {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"gone":{"address":"frozen_thing.removed"}}]}\n
default	14	3ebfe1fc008720df {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"deposed":{"address":"frozen_thing.aside","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","name":"69c67717","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/aside_old","labels":null,"limit":null,"name":"aside_old","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":"deleting","summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"aside_old"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}}]}\n
default	15	4857385b2ccdaff9 {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"unsettled":{"address":"frozen_thing.stalled[\\"exists\\"]","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","clue":"name","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/exists","labels":null,"limit":null,"name":"exists","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":"exists","summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"exists"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}},{"deposed":{"address":"frozen_thing.swapped","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","name":"f873bc5e","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/swapped_old","labels":null,"limit":null,"name":"swapped_old","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"swapped_old"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}},{"unsettled":{"address":"frozen_thing.stalled[\\"intended\\"]","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","clue":"name","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/intended","labels":null,"limit":null,"name":"intended","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":"intended","summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"intended"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}},{"unsettled":{"address":"frozen_thing.stalled[\\"sent\\"]","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","clue":"name","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/sent","labels":null,"limit":null,"name":"sent","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":"sent","summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"sent"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}}]}\n
default	16	6dcbd137fddb9d1f {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"unsettled":{"address":"frozen_thing.aside","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","clue":"name","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/aside_new","labels":null,"limit":null,"name":"aside_new","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"aside_new"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}},{"unsettled":{"address":"frozen_thing.finished","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","clue":"name","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/finished","labels":null,"limit":null,"name":"finished","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"finished"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}}]}\n
default	17	03703fef2baf699b {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"unsettled":{"address":"frozen_thing.stalled[\\"complete\\"]","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","clue":"name","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/complete","labels":null,"limit":null,"name":"complete","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":"complete","summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"complete"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}}]}\n
default	18	1f812ffc0abe3337 {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"unsettled":{"address":"frozen_thing.swapped","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","clue":"name","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/swapped_new","labels":null,"limit":null,"name":"swapped_new","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"swapped_new"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}},{"object":{"address":"frozen_thing.stalled[\\"exists\\"]","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"status":"tainted","schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/exists","labels":null,"limit":null,"name":"exists","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":"exists","summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"exists"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}}]}\n
default	19	758e3fb32998fdad {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"object":{"address":"frozen_thing.aside","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"status":"tainted","schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/aside_new","labels":null,"limit":null,"name":"aside_new","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"aside_new"},"private":"cGxhbm5lZCwgY3JlYXRlZA==","create_before_destroy":true}}},{"object":{"address":"frozen_thing.finished","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"status":"tainted","schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/finished","labels":null,"limit":null,"name":"finished","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"finished"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}}]}\n
default	20	ad6ad9469e28bfcc {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"object":{"address":"frozen_thing.swapped","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"status":"tainted","schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/swapped_new","labels":null,"limit":null,"name":"swapped_new","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"swapped_new"},"private":"cGxhbm5lZCwgY3JlYXRlZA==","create_before_destroy":true}}},{"object":{"address":"frozen_thing.stalled[\\"complete\\"]","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"status":"tainted","schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/complete","labels":null,"limit":null,"name":"complete","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":"complete","summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"complete"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}}]}\n
default	21	3439b8c391fb314b {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"object":{"address":"frozen_thing.finished","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/finished","labels":null,"limit":null,"name":"finished","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"finished"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}}]}\n
default	22	4aa6ff929b580585 {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"object":{"address":"frozen_thing.aside","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/aside_new","labels":null,"limit":null,"name":"aside_new","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"aside_new"},"private":"cGxhbm5lZCwgY3JlYXRlZA==","create_before_destroy":true}}},{"object":{"address":"frozen_thing.stalled[\\"complete\\"]","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/complete","labels":null,"limit":null,"name":"complete","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":"complete","summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"complete"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}},{"object":{"address":"frozen_thing.swapped","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/swapped_new","labels":null,"limit":null,"name":"swapped_new","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"swapped_new"},"private":"cGxhbm5lZCwgY3JlYXRlZA==","create_before_destroy":true}}}]}\n
default	23	3439b8c391fb314b {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"object":{"address":"frozen_thing.finished","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/finished","labels":null,"limit":null,"name":"finished","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"finished"},"private":"cGxhbm5lZCwgY3JlYXRlZA=="}}}]}\n
default	24	0fdad0234533d03e {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"object":{"address":"frozen_thing.aside","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/aside_new","labels":null,"limit":null,"name":"aside_new","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"aside_new"},"private":"cGxhbm5lZCwgY3JlYXRlZA==","create_before_destroy":true}}},{"object":{"address":"frozen_thing.swapped","provider":"provider[\\"registry.terraform.io/hashicorp/frozen\\"]","instance":{"schema_version":1,"attributes":{"disk":{},"document":null,"extra":null,"id":"things/swapped_new","labels":null,"limit":null,"name":"swapped_new","note":null,"old":null,"owner":null,"pair":null,"peer":[],"phrase":null,"pin":null,"ports":null,"revision":1,"rule":[],"shade":"light","size":1,"stall_at":null,"summary":"note null, phrase of 0","tags":null,"timeouts":null,"upstream":null,"zone":null},"sensitive_attributes":[[{"type":"get_attr","value":"phrase"}],[{"type":"get_attr","value":"pin"}]],"identity_schema_version":2,"identity":{"name":"swapped_new"},"private":"cGxhbm5lZCwgY3JlYXRlZA==","create_before_destroy":true}}}]}\n
default	25	c7ae40b176a02e72 {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"changing":{"address":"frozen_thing.swapped"}}]}\n
default	26	6b2d07c29fb2dd02 {"version":1,"lineage":"c87d8f9b-8d15-4382-b56f-77ca5a964393","serial":3,"entries":[{"disposed":{"address":"frozen_thing.swapped","name":"f873bc5e"}}]}\n
\.


--
-- Name: global_states_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.global_states_id_seq', 1, true);


--
-- Name: states_journal_position_seq; Type: SEQUENCE SET; Schema: terraform_remote_state; Owner: -
--

SELECT pg_catalog.setval('terraform_remote_state.states_journal_position_seq', 26, true);


--
-- Name: states_journal states_journal_pkey; Type: CONSTRAINT; Schema: terraform_remote_state; Owner: -
--

ALTER TABLE ONLY terraform_remote_state.states_journal
    ADD CONSTRAINT states_journal_pkey PRIMARY KEY (name, "position");


--
-- Name: states states_name_key; Type: CONSTRAINT; Schema: terraform_remote_state; Owner: -
--

ALTER TABLE ONLY terraform_remote_state.states
    ADD CONSTRAINT states_name_key UNIQUE (name);


--
-- Name: states states_pkey; Type: CONSTRAINT; Schema: terraform_remote_state; Owner: -
--

ALTER TABLE ONLY terraform_remote_state.states
    ADD CONSTRAINT states_pkey PRIMARY KEY (id);


--
-- Name: states_by_name; Type: INDEX; Schema: terraform_remote_state; Owner: -
--

CREATE UNIQUE INDEX states_by_name ON terraform_remote_state.states USING btree (name);


--
-- PostgreSQL database dump complete
--

\unrestrict MAfRcvcEnNmoI7fCXAgmthmZZH4QZEWjE2yqvFH5avPZBuKgpKpl2N7SDmYeAgd

