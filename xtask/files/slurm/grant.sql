CREATE USER IF NOT EXISTS 'slurm'@'127.0.0.1' IDENTIFIED BY '{password}';
GRANT ALL ON *.* TO 'slurm'@'127.0.0.1';
-- With MariaDB 11.8.9's client library, slurmdbd dies if it has to make this itself.
CREATE DATABASE IF NOT EXISTS slurm_acct_db;
