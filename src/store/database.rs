//! The redb database, opened on first use.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use redb::{ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition, TableError, WriteTransaction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{StoreError, files, pulse};
use crate::lock;

const FORMAT: u8 = 1;

/// redb's own default is 1 GiB.
const CACHE_BYTES: usize = 256 << 10;

/// A table from names to encoded values.
pub type Table = TableDefinition<'static, &'static str, &'static [u8]>;

/// A value as tables hold it: a format version, then postcard.
pub fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>, StoreError> {
    Ok(postcard::to_stdvec(&(FORMAT, value))?)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StoreError> {
    match bytes.split_first() {
        Some((&FORMAT, value)) => Ok(postcard::from_bytes(value)?),
        _ => Err(StoreError::Newer("the database".into())),
    }
}

/// Turns "this table has never been written" into `None`.
pub fn if_created<T>(table: Result<T, TableError>) -> Result<Option<T>, StoreError> {
    match table {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// Every method blocks on the disk.
pub struct Database {
    path: PathBuf,
    open: Mutex<Option<Arc<redb::Database>>>,
}

impl Database {
    pub fn new(path: PathBuf) -> Self {
        Self { path, open: Mutex::default() }
    }

    /// Whether anything has ever been stored.
    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Runs `look` on a consistent view. With no database yet, gives the default and creates none.
    pub fn read<T: Default>(
        &self,
        look: impl FnOnce(&ReadTransaction) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        if !self.exists() {
            return Ok(T::default());
        }
        self.handle().and_then(|database| look(&database.begin_read()?)).inspect_err(|_| self.close())
    }

    /// Runs `change` as one synced commit. Nothing is stored if it fails, or refuses with an `E`.
    pub fn write<T, E>(
        &self,
        change: impl FnOnce(&WriteTransaction) -> Result<Result<T, E>, StoreError>,
    ) -> Result<Result<T, E>, StoreError> {
        let _busy = pulse::busy();
        let attempt = |database: Arc<redb::Database>| {
            let transaction = database.begin_write()?;
            let outcome = change(&transaction)?;
            if outcome.is_ok() {
                transaction.commit()?;
            }
            Ok(outcome)
        };
        // After an I/O error redb refuses everything until it is reopened.
        self.handle().and_then(attempt).inspect_err(|_| self.close())
    }

    /// Every value in `table`, in the order of their names.
    pub fn values<T: DeserializeOwned>(&self, table: Table) -> Result<Vec<T>, StoreError> {
        self.read(|view| match if_created(view.open_table(table))? {
            Some(table) => table.iter()?.map(|row| decode(row?.1.value())).collect(),
            None => Ok(Vec::new()),
        })
    }

    pub fn get<T: DeserializeOwned>(&self, table: Table, name: &str) -> Result<Option<T>, StoreError> {
        self.read(|view| match if_created(view.open_table(table))? {
            Some(table) => table.get(name)?.map(|value| decode(value.value())).transpose(),
            None => Ok(None),
        })
    }

    pub fn put<T: Serialize>(&self, table: Table, name: &str, value: &T) -> Result<(), StoreError> {
        self.write(|change| {
            change.open_table(table)?.insert(name, encode(value)?.as_slice())?;
            Ok(Ok(()))
        })?
    }

    /// Says whether the value was there.
    pub fn remove(&self, table: Table, name: &str) -> Result<bool, StoreError> {
        self.write(|change| Ok(Ok(change.open_table(table)?.remove(name)?.is_some())))?
    }

    /// Reads every page of a database that is not open, and leaves it cleanly closed.
    pub fn check(&self) -> Result<(), StoreError> {
        if self.exists() {
            let mut database = redb::Builder::new().set_cache_size(CACHE_BYTES).open(&self.path)?;
            database.check_integrity()?;
            database.close()?;
        }
        Ok(())
    }

    /// Closes the file cleanly, which spares the next start a repair.
    pub fn close(&self) {
        lock(&self.open).take();
    }

    /// A file that a full disk or a power cut left half made could never be opened, so it gets its name last.
    fn create(&self) -> Result<(), StoreError> {
        let staged = self.path.with_added_extension("new");
        files::replace(&staged, &[]).map_err(StoreError::at(&staged))?;
        redb::Builder::new().set_cache_size(CACHE_BYTES).create(&staged)?.close()?;
        std::fs::rename(&staged, &self.path)
            .and_then(|()| files::sync_name(&self.path))
            .map_err(StoreError::at(&self.path))
    }

    fn handle(&self) -> Result<Arc<redb::Database>, StoreError> {
        let mut open = lock(&self.open);
        if let Some(database) = &*open {
            return Ok(database.clone());
        }
        if !self.exists() {
            self.create()?;
        }
        let database = redb::Builder::new().set_cache_size(CACHE_BYTES).open(&self.path)?;
        Ok(open.insert(Arc::new(database)).clone())
    }
}

macro_rules! from_redb {
    ($($error:ident),*) => {$(
        impl From<redb::$error> for StoreError {
            fn from(error: redb::$error) -> Self {
                Self::Database(error.into())
            }
        }
    )*};
}

from_redb!(CommitError, DatabaseError, StorageError, TableError, TransactionError);
